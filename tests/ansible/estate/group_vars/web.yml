shop_greeting: "Hello from {{ shop_root }} on {{ shop_flavour }}"
shop_level: inventory
