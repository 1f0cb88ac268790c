Integer[0, Integer($facts['size']) - 1].each |Integer $n| {
  file { "/srv/files/${n}":
    ensure  => file,
    content => "setting = ${n}\n",
    mode    => '0644',
    backup  => false,
  }
}
