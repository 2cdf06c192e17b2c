import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { generateFromSchemas } from './generate.js';
import { root } from './paths.js';

await generateFromSchemas();
rmSync(join(root, 'dist'), { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  bundle: true,
  // Each `import()` becomes a chunk, so a command loads only the libraries that it uses.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  minify: true,
  external: ['chokidar'],
  // Bundled CommonJS libraries still require Node's own modules.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
