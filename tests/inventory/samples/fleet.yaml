---
all:
  vars:
    defaults: &defaults
      retries: 3
      secure: yes
    tuned:
      <<: *defaults
      retries: 5
    ports: [
      "80",
      "443"
    ]
    banner: |
      Grüße
        indented
    folded: >-
      one
      line
    wrapped: "a long
    line"
    size: 1_000
    commit: 1234e56
    nothing:
  hosts:
    solo:
  children:
    prod:
      vars: {tier: prod}
      children:
        web:
          hosts:
            web[01:03]:
              http_port: 8080
            "edge:2222":
        db:
          hosts: db1
          vars:
            tier: db
spare:
  hosts:
    web02: {ansible_host: 10.0.0.2}
  children:
empty:
