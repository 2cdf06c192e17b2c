import type { Compilation } from '../compile/compilation.js';
import type { RenderedApplication } from '../model/application.js';
import { NylError } from '../model/errors.js';
import { NoKeys } from '../secrets/sops-file.js';
import type { CompileHooks, Project, ProjectOptions } from './project.js';

/** One environment, rendered to learn what it uses. */
export interface Survey {
  /** What gives this rendering again. */
  options: ProjectOptions;
  compilation: Compilation;
  applications: RenderedApplication[];
  /** Why the real secrets were not used, if they were tried. */
  secretsFault?: string;
}

/** `undefined` stands for the only environment of a deployment that defines none. */
export function allEnvironments({ environments }: Project): (string | undefined)[] {
  return environments.length > 0 ? environments : [undefined];
}

export function hasOverrides({ valuesFiles, values, set, setString }: ProjectOptions): boolean {
  return Boolean(valuesFiles ?? values ?? set ?? setString);
}

/** A secret may decide what is rendered, so the real ones are used where their keys are at hand. */
async function compileWithAnySecrets(project: Project, options: ProjectOptions, hooks: CompileHooks) {
  try {
    return { options, compilation: await project.compile(options, hooks) };
  } catch (error) {
    if (!(error instanceof NoKeys)) throw error;
    const stubbed = { ...options, stubSecrets: true };
    return { options: stubbed, compilation: await project.compile(stubbed, hooks), secretsFault: error.message };
  }
}

/** With the names that images have before `images.rewrite`, since those are what a bundle pulls. */
export function renderAll(compilation: Compilation, names = compilation.select()): Promise<RenderedApplication[]> {
  return compilation.render(names, { originalImages: true });
}

export async function survey(
  project: Project,
  options: ProjectOptions,
  hooks: CompileHooks,
  select?: (compilation: Compilation) => string[],
): Promise<Survey> {
  try {
    const opened = await compileWithAnySecrets(project, options, hooks);
    return { ...opened, applications: await renderAll(opened.compilation, select?.(opened.compilation)) };
  } catch (error) {
    if (!(error instanceof NylError) || options.env === undefined) throw error;
    error.chain = [{ label: `environment ${options.env}` }, ...(error.chain ?? [])];
    throw error;
  }
}

/** Surveys `env`, or each environment in turn. A glob of `apps` need match in only one of them. */
export async function* surveyEach(
  project: Project,
  { env, apps }: ProjectOptions,
  hooks: CompileHooks,
): AsyncGenerator<Survey> {
  const unmatched = new Map<string, unknown>(apps?.map((glob) => [glob, undefined]));
  const matches = (compilation: Compilation, glob: string) => {
    try {
      const names = compilation.select([glob]);
      unmatched.delete(glob);
      return names;
    } catch (error) {
      if (unmatched.has(glob)) unmatched.set(glob, error);
      return [];
    }
  };
  const select = apps && ((compilation: Compilation) => apps.flatMap((glob) => matches(compilation, glob)));
  for (const each of env === undefined ? allEnvironments(project) : [env])
    yield survey(project, { env: each }, hooks, select);
  for (const error of unmatched.values()) throw error;
}
