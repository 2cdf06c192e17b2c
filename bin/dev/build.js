import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';
import { buildConstants } from './build-digest.js';
import { writeBytecode } from './bytecode.js';
import { generateFromSchemas } from './generate.js';
import { root } from './paths.js';
import { sharedShapes } from './shared-shapes.js';

const dist = join(root, 'dist');
const shared = {
  cwd: root,
  platform: 'node',
  external: ['chokidar'],
  // The build of yaml for Node prints all that it parses, secrets too, if LOG_TOKENS or LOG_STREAM is set.
  resolve: { alias: { yaml: join(root, 'node_modules/yaml/browser/index.js') } },
  transform: { target: 'node20.19', define: buildConstants() },
};

/** The library is an ES module. It is bundled too, since loading its dependencies file by file takes longer than a render. */
function buildLibrary() {
  return build({
    ...shared,
    input: 'src/index.ts',
    plugins: [sharedShapes],
    output: { dir: join(dist, 'library'), format: 'esm' },
  });
}

/** Commander imports child_process for a feature that nyl does not use, and loading it takes 4 ms of every run. */
const commanderWithoutProcesses = {
  name: 'commander-without-processes',
  resolveId: (id, importer) => (id === 'node:child_process' && importer.includes('/commander/') ? '\0nothing' : null),
  load: (id) => (id === '\0nothing' ? 'export default {};' : null),
};

/** The source calls `require` for these, since few runs need them. In the caller's chunk, every run would load them. */
const REQUIRED_ON_FIRST_USE = ['fast-glob', 'picomatch', 'tar/parse'];
const chunkNameOf = (library) => `required-${library.replace('/', '-')}`;

const requiresOwnChunks = {
  name: 'requires-own-chunks',
  resolveId: (id, importer) =>
    REQUIRED_ON_FIRST_USE.includes(id) && importer.startsWith(join(root, 'src'))
      ? { id: `./${chunkNameOf(id)}.js`, external: 'absolute' }
      : null,
};

/** Bundles `input` with its dependencies, in one chunk for each `import()`. bin/nyl.js loads the chunks. */
async function buildChunks(input, plugins = []) {
  const { output } = await build({
    ...shared,
    input,
    plugins: [...plugins, sharedShapes],
    write: false,
    // One other character would make V8 decode and keep a whole chunk with two bytes for each.
    output: {
      format: 'cjs',
      charset: 'ascii',
      minify: !process.argv.includes('--readable'),
      dynamicImportInCjs: false,
    },
  });
  mkdirSync(join(dist, 'cli'), { recursive: true });
  for (const { fileName, code } of output) {
    const source = `(function (exports, require, module, __filename, __dirname) {${code}\n})`;
    writeFileSync(join(dist, 'cli', fileName), source);
  }
}

await generateFromSchemas();
rmSync(dist, { recursive: true, force: true });
await Promise.all([
  buildLibrary(),
  buildChunks('src/cli/main.ts', [commanderWithoutProcesses, requiresOwnChunks]),
  ...REQUIRED_ON_FIRST_USE.map((library) => buildChunks({ [chunkNameOf(library)]: library })),
]);
writeBytecode();
