import { dirname } from 'node:path';
import type { Deployment } from '../config/deployment.js';
import { loadPackage } from '../config/package.js';
import { findYamlFile } from '../config/target.js';
import { displayPath, formatLocation, NylError, placed } from '../model/errors.js';
import { type JsonObject, setOwn, valueAt } from '../model/json.js';
import { STUB } from '../model/value.js';
import type { Project } from '../project/project.js';
import { type Survey, survey } from '../project/survey.js';
import { isSopsFile } from '../secrets/sops-file.js';
import { parseChartRepository, parsePackageReference } from '../sources/references.js';
import type { PackageSource, Place } from '../sources/sources.js';
import { pathKind, readText } from '../system/files.js';
import type { LayoutInput } from './layout.js';
import { mentionedSources } from './mentions.js';
import { Recorder } from './recorder.js';
import type { Selection } from './selection.js';
import { credentialIn } from './strays.js';

const MISSING_VALUE = /^Values((?:\.[\w$-]+)+) is (?:required|not defined)/;
const REQUIRED_FILTER = /\bValues((?:\.\w+)+)\s*\|\s*required\b/;

function deploymentTemplates({ templates }: Deployment): string[] {
  return templates
    .filter(({ path, text }) => text !== undefined || !isSopsFile(readText(path)))
    .map(({ path }) => path);
}

/** Stubs the values that an error misses. False if there is none left to stub. */
function stubMissing(values: JsonObject, error: NylError): boolean {
  const paths = [error, ...error.others].flatMap(
    ({ message, location }) =>
      (MISSING_VALUE.exec(message) ?? REQUIRED_FILTER.exec(location?.excerpt ?? ''))?.[1] ?? [],
  );
  const unset = paths.map((path) => path.split('.').slice(1)).filter((path) => valueAt(values, ...path) === undefined);
  const stubbed = unset.filter((path) => {
    let parent = values;
    for (const key of path.slice(0, -1)) {
      if (!Object.hasOwn(parent, key)) setOwn(parent, key, {});
      if (typeof parent[key] !== 'object') return false;
      parent = parent[key] as JsonObject;
    }
    setOwn(parent, path.at(-1) as string, STUB);
    return true;
  });
  return stubbed.length > 0;
}

/** Renders each environment, and finds every file, package and chart that it uses or could use. */
export class Gatherer {
  readonly surveys: Survey[] = [];
  readonly #recorder = new Recorder();
  readonly #settingsFiles = new Set<string>();

  constructor(
    readonly project: Project,
    readonly selection: Selection,
  ) {}

  /** With `widely`, sources that only other values would switch on are taken too. */
  async add(env: string | undefined, widely: boolean): Promise<void> {
    const found = await this.#survey(env, structuredClone(this.project.options.values ?? {}));
    this.surveys.push(found);
    this.#addSettingsFiles(found.compilation.deployment);
    if (widely) await this.#addMentionedSources(found);
  }

  async layoutInput(): Promise<LayoutInput> {
    const { target } = this.project;
    const root = pathKind(target.path) === 'folder' ? target.path : dirname(target.path);
    const folders = new Map<string, string[]>();
    const take = (dir: string, files: string[]) => folders.set(dir, [...(folders.get(dir) ?? []), ...files]);
    if (target.kind === 'deployment') {
      const templates = this.surveys.flatMap(({ compilation }) => deploymentTemplates(compilation.deployment));
      take(root, [target.path, ...this.selection.templateFiles(root, templates, 'deployment')]);
    }
    for (const { path, place } of this.#recorder.packages) {
      const { templates } = await loadPackage(path, place.checkout);
      take(place.dir, this.selection.templateFiles(place.dir, templates, path === place.dir ? 'package' : 'file'));
      if (path === place.dir) take(path, [findYamlFile(path, 'nyl-package') ?? []].flat());
    }
    // A file of another environment that a template reads must stay known as a setting's, or it would be rendered.
    const inRoot = new Set(folders.get(root));
    const named = [...this.#recorder.named].filter(([, file]) => this.#settingsFiles.has(file) || inRoot.has(file));
    // The name of a package's folder is the name of its application.
    const top = root === target.path ? dirname(root) : root;
    return { root, top, folders, named: new Map(named), resolutions: this.#recorder.resolutions };
  }

  /** A package on its own has nobody to give it the values that it needs, so they are stubbed one by one. */
  async #survey(env: string | undefined, values: JsonObject): Promise<Survey> {
    try {
      return await survey(this.project, { env, values }, this.#recorder.hooks);
    } catch (error) {
      if (this.project.target.kind !== 'package' || !(error instanceof NylError)) throw error;
      if (stubMissing(values, error)) return this.#survey(env, values);
      error.hint = `${error.hint ?? 'it must render to be bundled'}; give sample values with --set or --values`;
      throw error;
    }
  }

  #addSettingsFiles({ valuesFiles, secretStores, repositories, locate }: Deployment): void {
    for (const file of valuesFiles) {
      this.selection.noteNamed(file);
      this.#settingsFiles.add(file);
    }
    for (const store of secretStores.values()) {
      if (store.type !== 'Sops') continue;
      try {
        if (!isSopsFile(readText(store.path))) {
          throw new NylError(`the secret store ${displayPath(store.path)} is not encrypted, so it is not bundled`, {
            hint: 'encrypt it with `sops encrypt --in-place`',
          });
        }
      } catch (error) {
        throw placed(error, store);
      }
      this.#settingsFiles.add(store.path);
    }
    for (const [index, { caFile, password }] of repositories.entries()) {
      // `nyl images push` needs the authority of the mirror.
      if (caFile && pathKind(caFile) === 'file' && !credentialIn(this.selection.read(caFile)))
        this.#settingsFiles.add(caFile);
      if (typeof password === 'string')
        this.selection.warnOfPassword(formatLocation(locate('repositories', index, 'password')));
    }
  }

  /** A deployment takes only those on disk. A package, whose users choose its values, takes remote ones too. */
  async #addMentionedSources({ compilation: { deployment, sources } }: Survey): Promise<void> {
    const { session, target } = this.project;
    const seen = new Set<string>();
    const attempt = async (isLocal: () => boolean, resolve: () => Promise<unknown>) => {
      try {
        if (target.kind === 'package' || isLocal()) await resolve();
      } catch (error) {
        if (!(error instanceof NylError)) throw error;
        // In a deployment it may simply belong to another environment.
        session.reporter[target.kind === 'package' ? 'warn' : 'debug'](
          `an unused source is left out: ${error.message}`,
        );
      }
    };
    const scan = async (templates: string[], place: Place) => {
      for (const template of templates) {
        const { packages, charts } = mentionedSources(readText(template));
        for (const chart of charts) {
          await attempt(
            () => parseChartRepository(chart.repository).type === 'path',
            () => sources.chart(chart, place),
          );
        }
        for (const reference of packages) {
          await attempt(
            () => parsePackageReference(reference).type !== 'git',
            async () => enter(await sources.package(reference, place)),
          );
        }
      }
    };
    const enter = async ({ path, place }: PackageSource) => {
      if (seen.has(path)) return;
      const { templates } = await loadPackage(path, place.checkout).catch((error) => {
        this.#recorder.forget(path);
        throw error;
      });
      seen.add(path);
      await scan(templates, place);
    };
    await scan(deploymentTemplates(deployment), { dir: deployment.dir });
    for (const source of this.#recorder.packages) await enter(source);
  }
}
