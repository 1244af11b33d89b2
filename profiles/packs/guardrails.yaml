# These steer an agent's habits. They are no boundary: the sandbox is.
description: Shims that tell an agent at once why a tool will not work here, and what to do instead.

files:
  - path: /usr/local/libexec/guardrail
    executable: true
    content: |
      #!/bin/sh
      tool=${0##*/}
      # These do work with --sudo, and with the pack docker.
      [ "$tool" != sudo ] || [ ! -e /etc/sudoers.d/voidseal ] || exec /usr/bin/sudo "$@"
      [ "$tool" != docker ] || [ ! -S /run/docker.sock ] || exec /usr/bin/docker "$@"
      case $tool in
      sudo) advice="no privilege can be gained; install into your home or the project" ;;
      ssh | scp | sftp) advice="there are no SSH keys; use https, and leave files in /out" ;;
      docker | podman) advice="there is no container engine; run the program directly" ;;
      vi | vim | nano | editor) advice="nobody is at the keyboard; write the file, and give git commit -m" ;;
      *) advice="that would end the run before your work is saved; just exit" ;;
      esac
      echo "$tool is blocked in this sandbox: $advice" >&2
      exit 126
  - {path: /usr/local/sbin/sudo, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/ssh, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/scp, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/sftp, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/docker, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/podman, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/vi, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/vim, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/nano, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/editor, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/reboot, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/poweroff, link: ../libexec/guardrail}
  - {path: /usr/local/sbin/shutdown, link: ../libexec/guardrail}
