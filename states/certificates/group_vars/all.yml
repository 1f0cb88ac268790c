service_cidr: 10.233.0.0/18
load_balancer: [api.example.com, 192.0.2.10]
