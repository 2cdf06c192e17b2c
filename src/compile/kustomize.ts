// Runs Kustomize on a kustomization whose inputs are known, and keeps its output in the render cache.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { relative } from 'node:path';
import pLimit from 'p-limit';
import { programIdentity } from '../helm/cache/digests.js';
import { cacheKey } from '../helm/cache/key.js';
import { SealedStore } from '../helm/cache/store.js';
import { BUILD } from '../model/build.js';
import { sha256 } from '../model/digest.js';
import { displayPath, NylError } from '../model/errors.js';
import type { Kustomization } from '../model/kustomization.js';
import { memo } from '../model/memo.js';
import { Redactor } from '../model/redactor.js';
import { during, type Session } from '../model/session.js';
import { fromJson } from '../model/value.js';
import { readLeniently } from '../model/yaml/lenient.js';
import { readForeignYaml, type YamlDocument } from '../model/yaml/read.js';
import { findProgram, runProgram } from '../system/programs.js';

const limit = pLimit(availableParallelism());
const built = new WeakMap<Kustomization, Promise<YamlDocument[]>>();

const PROGRAMS = [
  { name: 'kustomize', build: ['build'], version: ['version'] },
  { name: 'kubectl', build: ['kustomize'], version: ['version', '--client'] },
];

function findKustomize() {
  for (const program of PROGRAMS) {
    const path = findProgram(program.name);
    if (path) return { ...program, path };
  }
  throw new NylError('neither kustomize nor kubectl was found', { hint: 'install one of them' });
}

type Program = ReturnType<typeof findKustomize>;

/** Older versions fill an empty variable of a generator from the environment, and a kuberc file can turn plugins on. */
function bareEnvironment(): Record<string, string | undefined> {
  const dropped = Object.keys(process.env).filter((name) => !/^(PATH|HOME)$/.test(name));
  return { ...Object.fromEntries(dropped.map((name) => [name, undefined])), KUBERC: 'off', GIT_ALLOW_PROTOCOL: 'none' };
}

/** Kustomize quotes the input of a generator that fails, as text or as a list of bytes. */
function withoutSecrets(message: string, { inputs, secretLiterals }: Kustomization): string {
  const files = inputs.filter(({ holds }) => holds === 'secret').map(({ file }) => readFileSync(file, 'utf8'));
  const lines = [...secretLiterals, ...files].flatMap((text) => text.split(/\r?\n/));
  const redactor = new Redactor();
  redactor.add(lines.map((line) => line.replace(/^[\w.-]+=(?=[^=])/, '').replace(/^(["'])(.*)\1$/, '$2')));
  return redactor.redact(files.length > 0 ? message.replace(/\[\d+( \d+)+\]/g, '[…]') : message);
}

async function run(session: Session, program: Program, kustomization: Kustomization): Promise<string> {
  const { dir } = kustomization;
  const { exitCode, stdout, stderr } = await limit(() =>
    during(session, `building ${displayPath(dir)}`, () =>
      runProgram(session, program.path, [...program.build, dir], { env: bareEnvironment() }),
    ),
  );
  if (exitCode === 0) return stdout;
  const cause = withoutSecrets(stderr, kustomization).replace(/^# Warning.*\n|^error: /gim, '');
  throw new NylError(`Kustomize cannot build ${displayPath(dir)}\n${cause.trim()}`, {
    location: { file: kustomization.file },
    hint: `mend the kustomization; \`${program.name} ${program.build} ${displayPath(dir)}\` shows the same fault`,
  });
}

/** Undefined if the cache cannot be used, which is no error. */
async function openCache(session: Session, { path, name, version }: Program) {
  try {
    const store = new SealedStore(session, cacheKey(session));
    return { store, identity: await programIdentity(store, path, name, version) };
  } catch (error) {
    return void session.reporter.debug(`the render cache is not used: ${(error as Error).message}`);
  }
}

async function output(session: Session, kustomization: Kustomization, usesCache: boolean): Promise<string> {
  const program = findKustomize();
  const cache = usesCache ? await openCache(session, program) : undefined;
  if (!cache) return run(session, program, kustomization);
  const { dir, inputs, isBundled = false } = kustomization;
  const nameNow = () => {
    const files = inputs.map(({ path, file }) => [relative(dir, path), sha256(readFileSync(file))]);
    // `nyl bundle` proves its copy complete by building it, so the original's output must not stand in for that.
    return cache.store.nameOf('kustomize', BUILD, cache.identity, isBundled, files);
  };
  const name = nameNow();
  const known = cache.store.read<string>(name);
  if (known !== undefined) {
    session.reporter.debug(`took ${displayPath(dir)} from the render cache`);
    return known;
  }
  const text = await run(session, program, kustomization);
  // What was built while somebody edited a file belongs to neither version.
  if (nameNow() === name) cache.store.write(name, text);
  cache.store.close();
  return text;
}

/** The documents that Kustomize prints. Each kustomization is built once, however often it is rendered. */
export function buildKustomization(session: Session, kustomization: Kustomization, usesCache: boolean) {
  const { file } = kustomization;
  return memo(built, kustomization, async () => {
    const text = await output(session, kustomization, usesCache);
    const objects = readLeniently(text, (standard) => readForeignYaml(standard, file));
    return objects.map((object): YamlDocument => ({ value: fromJson(object), locate: () => ({ file }) }));
  });
}
