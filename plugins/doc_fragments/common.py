"""Options that many actions share."""


class ModuleDocFragment:
    NODE = """
options:
  node:
    description: What M(fxstack.hpc.node_facts) returned for this host.
    type: dict
  plan:
    description: What M(fxstack.hpc.release_plan) returned for the deployment.
    type: dict
"""

    PROXY = """
options:
  proxy:
    description: The proxy for all downloads, on the controller and on nodes.
    type: dict
    default: {}
    suboptions:
      url:
        type: str
        description: Such as http://proxy.example.org:3128.
      user:
        type: str
        description: The proxy's user name.
      password:
        type: str
        description: Its password as it is typed, not URL-encoded. Keep it in Ansible Vault.
      no_proxy:
        type: list
        elements: str
        description: Hosts, domains, HOST:PORT and address ranges to reach directly. Unset means
          the loopback names.
      ca_file:
        type: str
        description: A private CA's PEM file on the controller.
"""
