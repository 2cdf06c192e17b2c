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

/** Takes Helm's place, since the build must work without Helm. It prints what Helm would for the sample's chart. */
const HELM_SCRIPT = `#!/bin/sh
while read -r _; do :; done
echo '---
# Source: cache/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: cache
  labels:
    app: "cache"
spec:
  ports:
    - port: 6379'
`;

/**
 * Renders the sample, and saves bytecode for only the functions that it called. That is about half of them, so the
 * chunks load sooner. V8 compiles any other function on its first call.
 */
function compileWhatSampleCalls() {
  const home = mkdtempSync(join(tmpdir(), 'nyl-build-'));
  // As a file of the checkout, the script could have CRLF line ends or lose its permission to run.
  const helm = join(root, 'dist/sample-helm');
  writeFileSync(helm, HELM_SCRIPT, { mode: 0o755 });
  const env = {
    BYTECODE_DIR: bytecodeDir,
    HOME: home,
    LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
    NYL_HELM: helm,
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
    for (const path of [home, helm]) rmSync(path, { recursive: true });
  }
}

function compileEveryFunction(chunk) {
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(join(chunksDir, chunk), 'utf8'), { filename: `dist/cli/${chunk}` });
  // The bytecode records the flags, and is only accepted under the same ones.
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

/** A chunk that the sample does not load is compiled whole. */
export function writeBytecode() {
  const chunks = readdirSync(chunksDir);
  mkdirSync(bytecodeDir);
  compileWhatSampleCalls();
  for (const chunk of chunks) {
    const file = join(bytecodeDir, `${chunk}.bin`);
    if (!existsSync(file)) writeFileSync(file, compileEveryFunction(chunk));
  }
}
