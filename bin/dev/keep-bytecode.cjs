// Preloaded into bin/nyl.js when the build renders its sample. It saves the bytecode of each chunk as the run leaves it.
const { writeFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const v8 = require('node:v8');
const vm = require('node:vm');

// The bytecode records V8's flags, and is only accepted under the same ones.
v8.setFlagsFromString = () => {};

const scripts = new Map();

vm.Script = class extends vm.Script {
  constructor(source, { filename, cachedData }) {
    // The name is saved too, and must not tell where the build was made. Uncopied, it would bring the whole path along.
    const chunk = structuredClone(basename(filename));
    super(source, { filename: `dist/cli/${chunk}`, cachedData });
    scripts.set(chunk, this);
  }
};

process.on('exit', () => {
  for (const [chunk, script] of scripts)
    writeFileSync(join(process.env.BYTECODE_DIR, `${chunk}.bin`), script.createCachedData());
});
