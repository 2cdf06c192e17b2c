import { Compilation, type CompileOptions } from '../compile/compilation.js';
import { type DeploymentOptions, loadDeployment } from '../config/deployment.js';
import { findTarget, type Target } from '../config/target.js';
import type { Session } from '../model/session.js';
import { createSession, type SessionOptions } from '../system/session.js';

/** The options of every function that renders. */
export interface Options extends DeploymentOptions, CompileOptions, SessionOptions {
  /** A deployment, a package or a bundle. By default, the nearest deployment at or above the working directory. */
  path?: string;
  /** Names or globs of the applications to work on. All of them by default. */
  apps?: readonly string[];
}

/** What `options.path` names, ready to be compiled for any of its environments. */
export interface Project {
  session: Session;
  target: Target;
  /** `overrides` replace the options that the project was opened with. */
  compile(overrides?: Options): Promise<Compilation>;
}

/** Runs `work` on the project. Whatever it throws comes out as a `NylError` that holds no secret. */
export async function withProject<T>(options: Options, work: (project: Project) => Promise<T>): Promise<T> {
  const session = createSession(options);
  const compilations: Compilation[] = [];
  try {
    const target = findTarget(options.path);
    const compile = async (overrides?: Options) => {
      const merged = { ...options, ...overrides };
      const compilation = await Compilation.open(session, loadDeployment(target, merged), merged);
      compilations.push(compilation);
      return compilation;
    };
    return await work({ session, target, compile });
  } catch (error) {
    throw session.redactor.scrub(error);
  } finally {
    for (const { helm } of compilations) helm.close();
  }
}

export function withCompilation<T>(options: Options, work: (compilation: Compilation) => Promise<T>): Promise<T> {
  return withProject(options, async (project) => work(await project.compile()));
}
