---
# What every scenario shares. A scenario's molecule.yml is merged over this. See docs/lab.md.
prerun: false

dependency:
  name: galaxy
  enabled: false

driver:
  name: default

# The lab's nodes to start. A scenario that needs fewer lists its own.
platforms:
  - name: login
  - name: cn1
  - name: cn2

ansible:
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_PIPELINING: "true"
    # ansible-core imports DSA from cryptography, which warns at every step.
    PYTHONWARNINGS: "ignore:DSA is deprecated"
  playbooks:
    create: ../lab/create.yml
    destroy: ../lab/destroy.yml

provisioner:
  name: ansible
  options:
    # create.yml writes it. It comes before molecule's inventory, so a scenario's variables win.
    i: ${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/hosts.yml

verifier:
  name: testinfra
  env:
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}/molecule/lab
    PYTEST_PLUGINS: fxlab_testinfra
  options:
    # Plain SSH: testinfra cannot read an inventory that holds templates.
    connection: ssh
    ssh-config: ${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/ssh_config

# No destroy first: create always replaces the nodes.
scenario:
  create_sequence: [create, prepare]
  check_sequence: [create, prepare, check, destroy]
  converge_sequence: [create, prepare, converge]
  destroy_sequence: [destroy]
  test_sequence: [create, prepare, check, converge, idempotence, verify, destroy]
