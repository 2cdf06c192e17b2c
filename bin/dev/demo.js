import { spawnSync } from 'node:child_process';
import { pathWithTools, root } from './paths.js';

await import('./build.js');

const key = 'packages-examples/demo.agekey';
const args = ['bin/nyl.js', 'template', 'packages-examples/shop', '--env', 'dev'];
console.error(`$ SOPS_AGE_KEY_FILE=${key} ${args.join(' ')}`);
const env = { ...process.env, PATH: pathWithTools, SOPS_AGE_KEY_FILE: `${root}${key}` };
process.exitCode = spawnSync(process.execPath, args, { cwd: root, env, stdio: 'inherit' }).status ?? 1;
