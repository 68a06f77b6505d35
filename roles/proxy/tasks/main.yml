---
- name: Keep the proxy settings for download tools
  fxstack.hpc.step:
    name: files.configure_proxy
