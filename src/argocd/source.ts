import { realpathSync } from 'node:fs';
import { posix, relative, resolve } from 'node:path';
import type { Deployment } from '../config/deployment.js';
import { NylError } from '../model/errors.js';
import type { Session } from '../model/session.js';
import { findProgram, runProgram } from '../system/programs.js';
import { checkInside } from './confinement.js';
import type { Parameters } from './plugin.js';

export interface SourceOptions {
  /** The URL that ArgoCD clones. By default, that of the Git remote `origin`. */
  repo?: string;
  /** By default, the current branch. */
  revision?: string;
  /** The deployment's folder in the repository. By default, Git is asked. */
  sourcePath?: string;
  valuesFiles?: readonly string[];
  set?: readonly string[];
  setString?: readonly string[];
}

/** Where ArgoCD finds the deployment, and what it tells the plugin. */
export interface Source {
  repoURL: string;
  targetRevision: string;
  path: string;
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
  const program = findProgram('git');
  const git = async (...args: string[]) => {
    const result = program ? await runProgram(session, program, args, { cwd: dir }) : undefined;
    return result?.exitCode === 0 ? result.stdout.replace(/\n$/, '') : undefined;
  };
  const [origin, branch, prefix, changes, unpushed] = await Promise.all([
    git('config', '--get', 'remote.origin.url'),
    git('symbolic-ref', '--quiet', '--short', 'HEAD'),
    git('rev-parse', '--show-prefix'),
    git('status', '--porcelain'),
    git('rev-list', '--max-count=1', '@{upstream}..HEAD'),
  ]);
  const [url, folder] = [options.repo ?? origin, options.sourcePath ?? prefix];
  if (url === undefined || folder === undefined) {
    throw new NylError('cannot tell where ArgoCD finds this deployment', {
      hint: url === undefined ? 'pass --repo URL, or add the Git remote "origin"' : 'pass --source-path FOLDER',
    });
  }
  const path = posix.normalize(folder).replace(/\/$/, '');
  const root = resolve(dir, posix.relative(path, '.'));
  const files = (options.valuesFiles ?? []).map((file) => realpathSync.native(file));
  for (const file of files) checkInside(root, file);
  return {
    repoURL: withoutLogin(url),
    targetRevision: options.revision ?? branch ?? 'HEAD',
    path,
    parameters: {
      environment,
      'values-files': files.map((file) => relative(dir, file)),
      set: options.set,
      'set-string': options.setString,
    },
    hasLocalChanges: Boolean(changes || unpushed),
  };
}
