// Makes the bytecode with which bin/nyl.js loads the command's chunks.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { root } from './paths.js';

const chunksDir = join(root, 'dist/cli');
const bytecodeDir = join(chunksDir, `${process.version}-${process.platform}-${process.arch}`);
const sample = join(root, 'bin/dev/sample');

/**
 * A render calls only about half of the functions that it loads. So its chunks get bytecode for just those that the
 * sample calls, and load sooner. V8 compiles any other function on its first call.
 */
function compileWhatSampleCalls() {
  const home = mkdtempSync(join(tmpdir(), 'nyl-build-'));
  const env = {
    BYTECODE_DIR: bytecodeDir,
    HOME: home,
    LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
    NYL_HELM: join(sample, 'helm.sh'),
    PASSWORD: 'sample-password',
    TMPDIR: home,
  };
  const args = ['--require', './bin/dev/keep-bytecode.cjs', 'bin/nyl.js', 'template', sample, '--env', 'dev'];
  const render = () => execFileSync(process.execPath, args, { cwd: root, env, stdio: ['ignore', 'ignore', 'inherit'] });
  try {
    render();
    // This one starts from the first one's bytecode, and adds what reads the render cache.
    render();
  } finally {
    rmSync(home, { recursive: true });
  }
}

function compileEveryFunction(chunk) {
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(join(chunksDir, chunk), 'utf8'), { filename: `dist/cli/${chunk}` });
  // The bytecode records the flags, and is only accepted under the same ones.
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

export function writeBytecode() {
  const chunks = readdirSync(chunksDir);
  mkdirSync(bytecodeDir);
  compileWhatSampleCalls();
  for (const chunk of chunks) {
    const file = join(bytecodeDir, `${chunk}.bin`);
    if (!existsSync(file)) writeFileSync(file, compileEveryFunction(chunk));
  }
}
