description: Node and npm, with downloads from the registry that this host's npm uses.

packages: [nodejs]
npm: [npm@10]  # the last that runs on Debian 12's Node
registry: npm

env:
  NPM_CONFIG_REGISTRY: ${registry}
  NPM_CONFIG_GLOBALCONFIG: /etc/npmrc-scopes
  NPM_CONFIG_AUDIT: "false"  # it uploads the list of dependencies, which the proxy would refuse
  NPM_CONFIG_FUND: "false"
  NPM_CONFIG_UPDATE_NOTIFIER: "false"

# The registries of scopes. A shell would drop a variable with such a name.
files:
  - path: /etc/npmrc-scopes
    content: ${extra_registries}

keep: [~/.npm]
