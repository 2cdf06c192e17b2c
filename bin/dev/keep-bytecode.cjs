// Preloaded into bin/nyl.js when the build renders its sample. It saves the bytecode of each chunk as the run leaves it.
const { writeFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const v8 = require('node:v8');
const vm = require('node:vm');

// Stop bin/nyl.js from changing V8's flags. Bytecode that is saved under changed flags is refused at the next start.
v8.setFlagsFromString = () => {};

const scripts = new Map();

vm.Script = class extends vm.Script {
  constructor(source, { filename, cachedData }) {
    // The name is saved too, and must not tell where the build was made.
    // V8 keeps a substring as a view of the whole path, so `structuredClone` makes a real copy.
    const chunk = structuredClone(basename(filename));
    super(source, { filename: `dist/cli/${chunk}`, cachedData });
    scripts.set(chunk, this);
  }
};

process.on('exit', () => {
  for (const [chunk, script] of scripts)
    writeFileSync(join(process.env.BYTECODE_DIR, `${chunk}.bin`), script.createCachedData());
});
