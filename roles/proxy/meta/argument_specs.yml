---
argument_specs:
  main:
    short_description: Give download tools the site's proxy, and keep it from jobs
    options:
      fxstack_proxy:
        type: dict
        default: {}
        description: The proxy for all downloads, on the controller and on nodes.
        options:
          url:
            type: str
            description: Such as http://proxy.example.org:3128.
          user:
            type: str
            description: The proxy's user name.
          password:
            type: str
            no_log: true
            description: Its password as it is typed, not URL-encoded. Keep it in Ansible Vault.
          no_proxy:
            type: list
            elements: str
            description: Hosts, domains, HOST:PORT and address ranges to reach directly. Unset means the loopback names.
          ca_file:
            type: str
            description: A private CA's PEM file on the controller.
      fxstack_proxy_clients:
        type: list
        elements: str
        choices: [dnf, pip]
        default: []
        description: The nodes' own programs to leave set up for the proxy and its CA. Needs root.
      fxstack_with_proxy_template:
        type: str
        default: with-proxy.j2
        description: A template of your own for with-proxy. It gets folder, whose file environment holds the settings.
