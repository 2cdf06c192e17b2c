import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Session } from '../model/session.js';
import { OUTSIDE_HOOK } from '../sources/git.js';
import { checkoutOf } from '../system/files.js';
import { findProgram, runProgram } from '../system/programs.js';
import type { Project } from './project.js';

/** Empty without Git, and outside a repository. */
async function askGit(session: Session, cwd: string, ...command: string[]): Promise<string> {
  const git = checkoutOf(realpathSync.native(cwd)) && findProgram('git');
  const args = ['--no-optional-locks', '-c', 'core.fsmonitor=false', ...command];
  return git ? (await runProgram(session, git, args, { cwd, env: OUTSIDE_HOOK })).stdout : '';
}

async function gitStateOf(session: Session, cwd: string, ...flags: string[]) {
  const stdout = await askGit(session, cwd, 'status', '--porcelain=v2', '--branch', ...flags);
  const [, commit] = /^# branch\.oid ([0-9a-f]+)$/m.exec(stdout) ?? [];
  return commit === undefined ? undefined : { commit, dirty: /^[^#\n]/m.test(stdout) };
}

/** Where a bundle of `files` comes from. An untracked file that it does not take, such as an earlier bundle, is no change. */
export async function originOf({ session, bundle, root }: Project, files: ReadonlySet<string>) {
  if (bundle) return bundle.origin;
  const state = await gitStateOf(session, root, '--untracked-files=no');
  if (!state) return undefined;
  const untracked = await askGit(session, root, 'ls-files', '-z', '--others', '--exclude-standard', '--', ':/');
  return { ...state, dirty: state.dirty || untracked.split('\0').some((path) => files.has(join(root, path))) };
}

/** The bundle's digest, or the commit that the project's folder is at. Empty outside a repository. */
export async function provenanceOf({ session, bundle, root }: Project) {
  if (!bundle) return { git: await gitStateOf(session, root) };
  return { bundle: await (await import('../sources/bundles/tarball.js')).sha256OfContent(bundle.file) };
}
