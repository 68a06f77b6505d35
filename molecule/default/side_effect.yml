---
# For ../lab/deployed.yml. The copy has the release alone, so that other scenarios add the rest.
- name: Keep the deployed release for other scenarios
  hosts: login
  gather_facts: false
  tasks:
    - name: Copy the prefix
      ansible.builtin.raw: >-
        cd /deployed && flock . sh -c 'rm -rf * && cp -a /shared/fxstack new && cd new
        && rm -r share modulefiles .fxstack/artifacts */stacks
        .fxstack/history-*.json .fxstack/nodes-*.json && cd .. && mv new fxstack'
      changed_when: true
