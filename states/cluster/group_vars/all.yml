version: "1.34.3"
