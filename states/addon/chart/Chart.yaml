apiVersion: v2
name: pinner
version: 1.0.0
