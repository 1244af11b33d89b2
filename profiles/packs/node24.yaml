description: Node 24 from conda-forge, in place of Debian's.
role: node
needs: [npm]

conda: [nodejs=24]

files:
  - {path: /usr/local/bin/node, link: /opt/conda/nodejs/bin/node}
  - {path: /usr/local/bin/npm, link: /opt/conda/nodejs/bin/npm}
  - {path: /usr/local/bin/npx, link: /opt/conda/nodejs/bin/npx}
