description: Downloads from the Debian mirror that this host's apt uses; installing takes --root or --sudo.

registry: apt

files:
  - path: /etc/apt/sources.list
    content: |
      ${registry}
  # A container has only one user.
  - path: /etc/apt/apt.conf.d/50voidseal
    content: |
      APT::Sandbox::User "root";
      Acquire::Languages "none";

env:
  DEBIAN_FRONTEND: noninteractive
