shop_flavour: "deb{{ ansible_distribution_major_version }}"
shop_currency: overridden by the parameter
