// Turns schemas/ into types and precompiled validators, so that no run pays for compiling them.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { compile } from 'json-schema-to-typescript';
import { root } from './paths.js';

const schemasDir = join(root, 'schemas');
const outDir = join(root, 'src/generated');

export async function generateFromSchemas() {
  const schemas = readdirSync(schemasDir)
    .filter((file) => file.endsWith('.json'))
    .map((file) => ({ file, schema: JSON.parse(readFileSync(join(schemasDir, file), 'utf8')) }));
  const ajv = new Ajv({
    code: { source: true, esm: true },
    // Each copy of a shared definition would add to the code that every run loads.
    inlineRefs: false,
    allErrors: true,
    verbose: true,
    allowUnionTypes: true,
    unicode: false,
    logger: false,
  });
  for (const { file, schema } of schemas) ajv.addSchema(schema, file);

  rmSync(outDir, { recursive: true, force: true });
  mkdirSync(outDir, { recursive: true });
  for (const { file, schema } of schemas.filter(({ schema }) => schema.type)) {
    const name = basename(file, '.json');
    const types = await compile(schema, schema.title, { cwd: schemasDir, bannerComment: '', format: false });
    const validator = standaloneCode(ajv, { compiled: file }).replace('export const compiled', 'const compiled');
    writeFileSync(
      join(outDir, `${name}.ts`),
      `// @ts-nocheck\n// Generated from schemas/${file}.\nimport type { ValidateFunction } from 'ajv';\n${types}\n${validator}\n` +
        `export const validate${schema.title} = compiled as ValidateFunction<${schema.title}>;\n`,
    );
  }
}
