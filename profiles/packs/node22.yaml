description: Node 22 from conda-forge, in place of Debian's.
role: node
needs: [npm]

conda: [nodejs=22]

files:
  - {path: /usr/local/bin/node, link: /opt/conda/nodejs/bin/node}
  - {path: /usr/local/bin/npm, link: /opt/conda/nodejs/bin/npm}
  - {path: /usr/local/bin/npx, link: /opt/conda/nodejs/bin/npx}
