#!/usr/bin/env node
// Loads the chunks of the bundled command with the bytecode that the build made for them, which halves nyl's start-up.
// Node 20 has no compile cache of its own. Under another Node than the build's, V8 compiles the source as usual.
// This file is CommonJS (see package.json beside it), since Node takes 5 ms to start its loader of ES modules.
const { existsSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');

const dir = join(__dirname, '../dist/cli');
const bytecodeDir = join(dir, `${process.version}-${process.platform}-${process.arch}`);
const modules = new Map();

// Node 20 starts to optimise functions and to mark garbage so early that this takes a third of a short run's CPU time.
const TUNED_FLAGS = '--interrupt-budget=700000 --incremental-marking-hard-trigger=400';
const DEFAULT_FLAGS = '--interrupt-budget=67584 --incremental-marking-hard-trigger=0';

// Also false while a chunk loads, so that the chunks that it loads keep the default flags too.
let mayTune = process.version.startsWith('v20.');

/** V8 accepts bytecode, Node's own too, only under its default flags. Afterwards the tuned ones apply. */
function withDefaultFlags(work) {
  if (!mayTune) return work();
  mayTune = false;
  setFlagsFromString(DEFAULT_FLAGS);
  try {
    return work();
  } finally {
    setFlagsFromString(TUNED_FLAGS);
    mayTune = true;
  }
}

function load(id) {
  if (modules.has(id)) return modules.get(id).exports;
  if (!id.startsWith('./')) {
    modules.set(id, { exports: withDefaultFlags(() => process.getBuiltinModule(id)) ?? missing(id) });
  } else {
    const module = { exports: {} };
    const filename = join(dir, id);
    const bytecode = join(bytecodeDir, `${id}.bin`);
    const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
    modules.set(id, module);
    withDefaultFlags(() => {
      const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
      script.runInThisContext()(module.exports, load, module, filename, dir);
    });
  }
  return modules.get(id).exports;
}

// Libraries probe for optional modules, and expect what `require` throws.
function missing(id) {
  throw Object.assign(new Error(`Cannot find module '${id}'`), { code: 'MODULE_NOT_FOUND' });
}

if (existsSync(dir)) load('./main.js');
else {
  console.error('error: nyl is not built\nhint: run `npm ci && npm run build`');
  process.exitCode = 1;
}
