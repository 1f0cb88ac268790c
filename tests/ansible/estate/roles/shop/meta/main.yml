dependencies: [base]
argument_specs:
  main:
    short_description: Serves the shop.
    options:
      shop_mode: { type: str, choices: [live, test], description: Whether orders count. }
      shop_currency: { type: str }
