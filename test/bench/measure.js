import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const SAMPLE_MS = 5;
// A contender that caches gets them all, and the others the last. That one measures memory.
const WARM_UPS = 3;

/** Resident bytes of a process and all its descendants. Zero where there is no /proc. */
function treeMemory(pid) {
  try {
    const own = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024;
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
    );
    return children.reduce((sum, child) => sum + treeMemory(child), own);
  } catch {
    return 0;
  }
}

/** Runs `command` with its output going to the file `output`. Sampling memory slows it, so its time is then no use. */
export async function run([program, ...args], { output, env, sample = false }) {
  const files = [output, `${output}.err`].map((file) => openSync(file, 'w'));
  const start = performance.now();
  const child = spawn(program, args, { stdio: ['ignore', ...files], env: { ...process.env, ...env } });
  let peak = 0;
  const watch = () => {
    peak = Math.max(peak, treeMemory(child.pid));
  };
  const timer = sample ? setInterval(watch, SAMPLE_MS) : undefined;
  try {
    const [code] = await once(child, 'exit');
    const ms = performance.now() - start;
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${readFileSync(`${output}.err`, 'utf8')}`);
    return { ms, peak };
  } finally {
    clearInterval(timer);
    for (const file of files) closeSync(file);
  }
}

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Times `contenders` in turn, `repeats` times over, so that a change in the machine's load touches all alike.
 * A contender is `{name, command, env?, before?(round), caches?}`. Its last output stays in the file `output`.
 */
export async function race(contenders, dir, repeats) {
  const results = contenders.map((each, index) => ({ ...each, output: join(dir, `output-${index}`), times: [] }));
  for (let round = 0; round < WARM_UPS + repeats; round++) {
    const sample = round === WARM_UPS - 1;
    for (const result of results) {
      if (round < WARM_UPS - 1 && !result.caches) continue;
      await result.before?.(round);
      const { ms, peak } = await run(result.command, { ...result, sample });
      if (sample) result.peak = peak;
      if (round >= WARM_UPS) result.times.push(ms);
    }
  }
  return results;
}
