// Asks npm's own libraries, so that a package is read as npm reads it. Runs none of its code.
// Usage: ask_npm.js NPM extract TARBALL FOLDER, or ask_npm.js NPM edges PROJECT
const [npm, question, ...operands] = process.argv.slice(2);
const library = require("module").createRequire(require("fs").realpathSync(npm));

function kindOf(edge) {
    try {
        const parsed = library("npm-package-arg").resolve(edge.name, edge.spec);
        return (parsed.subSpec ?? parsed).type;
    } catch {
        return "unknown";
    }
}

const answers = {
    extract: (tarball, folder) =>
        library("pacote").extract(`file:${tarball}`, folder, {cache: process.env.npm_config_cache}),

    async edges(path) {
        const tree = await new (library("@npmcli/arborist"))({path}).loadActual();
        const nodes = [...tree.inventory.values()].filter(node => !node.isRoot);

        return nodes.flatMap(node => [...node.edgesOut.values()].map(edge => ({
            owner: node.name, place: node.location, name: edge.name, spec: edge.spec,
            type: edge.type, kind: kindOf(edge), target: edge.to?.location ?? "",
            valid: edge.valid, bundled: Boolean(edge.to?.inBundle),
        })));
    },
};

answers[question](...operands).then(answer => console.log(JSON.stringify(answer)), error => {
    console.error(error.message);
    process.exitCode = 1;
});
