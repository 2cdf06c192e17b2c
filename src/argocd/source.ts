import { realpathSync } from 'node:fs';
import { posix, relative, resolve } from 'node:path';
import type { Compilation } from '../compile/compilation.js';
import type { Deployment } from '../config/deployment.js';
import { displayPath, NylError } from '../model/errors.js';
import type { Session } from '../model/session.js';
import { checkoutOf, escapes, pathKind } from '../system/files.js';
import { findProgram, runProgram } from '../system/programs.js';
import { checkValuesFile, pathsOf, VAULT_LOGIN } from './confinement.js';
import { type Parameters, pluginVariable } from './plugin.js';
import type { PluginRendering } from './rendering.js';

export interface SourceOptions {
  /** The URL that ArgoCD clones. By default, that of the Git remote `origin`. */
  repo?: string;
  /** By default, the current branch. */
  revision?: string;
  /** The deployment's folder in the repository. By default, its folder in the checkout, or else the root. */
  sourcePath?: string;
  valuesFiles?: readonly string[];
  set?: readonly string[];
  setString?: readonly string[];
  /** Refused, since ArgoCD would render without it. */
  mirror?: string;
}

/** Where ArgoCD finds the deployment, and what it tells the plugin. */
export interface Source {
  repoURL: string;
  targetRevision: string;
  path: string;
  /** The repository's root on this machine. */
  root: string;
  parameters: Parameters;
  /** ArgoCD would render something other than this working tree. */
  hasLocalChanges: boolean;
}

/** A CI checkout often has a token in its remote. An SSH user is part of the address. */
function withoutLogin(url: string): string {
  return url.replace(/^(https?:\/\/)[^/]*@/i, '$1').replace(/^(\w+:\/\/[^/:@]*):[^/]*@/, '$1@');
}

export async function findSource(session: Session, deployment: Deployment, options: SourceOptions): Promise<Source> {
  const { dir, environment } = deployment;
  if (options.mirror !== undefined) {
    throw new NylError('ArgoCD would render without this mirror', { hint: 'write it as images.rewrite, in Git' });
  }
  const program = findProgram('git');
  const git = async (...args: string[]) => {
    const result = program ? await runProgram(session, program, args, { cwd: dir }) : undefined;
    return result?.exitCode === 0 ? result.stdout.replace(/\n$/, '') : undefined;
  };
  const [origin, branch, changes, unpushed] = await Promise.all([
    git('config', '--get', 'remote.origin.url'),
    git('symbolic-ref', '--quiet', '--short', 'HEAD'),
    git('status', '--porcelain'),
    git('rev-list', '--max-count=1', 'HEAD', '--not', '--remotes'),
  ]);
  const url = options.repo ?? origin;
  if (!url) {
    throw new NylError('cannot tell which Git repository ArgoCD finds this deployment in', {
      hint: 'pass --repo URL, or run this in a checkout that has the remote "origin"',
    });
  }
  const checkout = checkoutOf(dir);
  if (options.sourcePath === undefined && !checkout) {
    session.reporter.warn(
      'this is no Git checkout, so the deployment is taken to be at the root of its repository\nhint: otherwise pass --source-path',
    );
  }
  const path = posix.normalize(options.sourcePath ?? relative(checkout ?? dir, dir)).replace(/\/$/, '');
  if (/^(\/|\.\.(\/|$)|$)/.test(path)) {
    throw new NylError(`--source-path ${options.sourcePath} is not inside the repository`, {
      hint: "give the deployment's folder from the repository's root, such as clusters/prod",
    });
  }
  const files = (options.valuesFiles ?? []).map((file) => realpathSync.native(file));
  for (const file of files) checkValuesFile(dir, file);
  return {
    repoURL: withoutLogin(url),
    targetRevision: options.revision ?? branch ?? 'HEAD',
    path,
    root: resolve(dir, posix.relative(path, '.')),
    parameters: {
      environment,
      'values-files': files.map((file) => relative(dir, file)),
      set: options.set,
      'set-string': options.setString,
    },
    hasLocalChanges: Boolean(changes || unpushed),
  };
}

/** Call it after rendering, which tells which values are `sensitive`. */
export function checkParameters({ redactor }: Session, { parameters }: Source): void {
  const given = [...(parameters.set ?? []), ...(parameters['set-string'] ?? [])];
  if (!given.some((text) => redactor.holdsSecret(text))) return;
  throw new NylError('--set or --set-string gives a secret, which the ArgoCD Application would show in plain text', {
    hint: 'read it from a secret store',
  });
}

/** What a render has here, and will not have in the plugin's sidecar. */
export function sidecarLacks(
  { session: { cacheDir }, deployment, valuesFiles }: Compilation,
  { root }: Source,
  renderings: readonly PluginRendering[],
  kustomizeFiles: readonly string[],
): string[] {
  const origins = renderings.flatMap(({ objects }) => objects.map(({ origin }) => origin));
  const used = origins.flatMap((origin) => [origin.locate().file, origin.release?.chart.path ?? root]);
  const isDownloaded = (path: string) => pathKind(cacheDir) && !escapes(cacheDir, path);
  const outside = [...new Set([...pathsOf(deployment), ...valuesFiles.used.keys(), ...used, ...kustomizeFiles])].filter(
    (path) => escapes(root, path) && !isDownloaded(path),
  );
  const variables = [...deployment.secretStores.values()].flatMap((store) =>
    store.type === 'Env' ? store.keys.map(({ env }) => pluginVariable(env)) : [],
  );
  return [
    ...outside
      .slice(0, 1)
      .map((path) => `ArgoCD cannot read ${displayPath(path)}, which is outside the repository\nhint: move it there`),
    ...(variables.length > 0
      ? [`under ArgoCD, Env stores read ${variables.join(', ')}\nhint: set them on the sidecar`]
      : []),
    ...([...deployment.secretStores.values()].some(({ type }) => type === 'Vault')
      ? [
          `under ArgoCD, Vault stores do not use VAULT_TOKEN\nhint: set VAULT_ADDR and ${VAULT_LOGIN.tokenFileVariable} on the sidecar`,
        ]
      : []),
  ];
}
