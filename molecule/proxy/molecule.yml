---
# A real tinyproxy with a password, before an HTTPS site with a private CA. Both run on cn1.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_proxy:
          url: http://127.0.0.1:3128
          user: svc-hpc
          password: planted.s3cret
          no_proxy: [direct.invalid]
          ca_file: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/ca.pem"
