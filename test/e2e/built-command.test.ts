import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../../bin/dev/paths.js';
import { sharedShapes } from '../../bin/dev/shared-shapes.js';
import { nyl } from '../support/cli.js';
import { readTree, writeTree } from '../support/files.js';

const REPORT_BYTECODE = `const vm = require('node:vm');
vm.Script = class extends vm.Script {
  constructor(...args) {
    super(...args);
    console.error('bytecode', this.cachedDataRejected === false ? 'used' : 'unused');
  }
};`;

test('V8 takes the bytecode of every chunk, whether the sample of the build loaded it or not', async () => {
  const preload = join(writeTree({ 'report.cjs': REPORT_BYTECODE }), 'report.cjs');
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(preload)}`, PASSWORD: 'sample-password' };
  const { exitCode, stderr } = await nyl(['images', join(root, 'bin/dev/sample'), '--env', 'dev'], { env });
  expect(exitCode, stderr).toBe(0);
  expect(new Set(stderr.match(/(?<=^bytecode )\w+/gm))).toEqual(new Set(['used']));
});

test('nothing that is built tells where it was built', () => {
  const files = Object.entries(readTree(join(root, 'dist'), 'latin1'));
  expect(files.filter(([, text]) => text.includes(join(root, 'dist'))).map(([path]) => path)).toEqual([]);
  expect(files.some(([path]) => path.endsWith('main.js.bin'))).toBe(true);
});

test('only objects that start with a spread and go on are rewritten', () => {
  const lines = (spread) => [
    `const text = 'é😀 {...a, b}', copy = {...a}, later = {b, ...a}, list = [...a, b];`,
    'const {b: c, ...rest} = a;',
    `const nested = {${spread}...{${spread}...a, b}, c: {${spread}...(a && b), ...c}};`,
  ];
  const chunk = { fileName: 'chunk.js', code: lines('').join('\n') };
  sharedShapes.generateBundle({}, { chunk });
  expect(chunk.code.split('\n')).toEqual(lines('...null,'));
});
