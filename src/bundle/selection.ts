import { readFileSync, statSync } from 'node:fs';
import { dirname, extname, join, relative, resolve } from 'node:path';
import fastGlob from 'fast-glob';
import { globFiles } from '../config/globs.js';
import { displayPath, NylError } from '../model/errors.js';
import { memo } from '../model/memo.js';
import type { Session } from '../model/session.js';
import { isSopsFile } from '../secrets/sops-file.js';
import { MAX_SOURCE_BYTES } from '../sources/bundles/format.js';
import { DEPENDENCY_LIST } from '../sources/local-charts.js';
import { chartFilesIn } from '../sources/places.js';
import { withoutWrittenSecrets } from '../sources/references.js';
import { escapes, isInside, pathKind } from '../system/files.js';
import { type Mention, mentionedFiles, mentionedValuesFiles } from './mentions.js';
import { withoutRepositoryPasswords, withoutUrlPasswords } from './passwords.js';
import { credentialIn, hasStrayName } from './strays.js';

/** What Helm reads by itself, in a chart or a subchart. Any other file is there only for `.Files`. */
const CHART_PART =
  /^(charts\/[^/]+\/)*((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json)|(templates|crds)\/(.*\/)?[^./][^/]*\.(ya?ml|tpl|txt|json)|charts\/[^/]+\.tgz)$/;

const SOURCE_TEXT = /\.(ya?ml|json|j2)$/;
const NARROWER = 'to take less, start the name with a folder, as in "files/" ~ name';

/** A `file` is a package of one file, which shares its folder with anything. */
type Owner = 'deployment' | 'package' | 'file';

/** Chooses the files that go into a bundle: those that a rendering can read, less credentials that lie about. */
export class Selection {
  /** Files that a template could have read, but that look like credentials. */
  readonly leftOut = new Set<string>();
  /** Files that are stored without their passwords. */
  readonly stripped = new Set<string>();
  readonly #templates = new Set<string>();
  readonly #chartFiles = new Set<string>();
  readonly #contents = new Map<string, Buffer>();
  readonly #warned = new Set<string>();
  #bytes = 0;

  /** @param unwanted Files and folders that no wildcard may take, such as the bundle itself. */
  constructor(
    readonly session: Session,
    readonly unwanted: readonly string[],
  ) {}

  read(file: string): Buffer {
    return memo(this.#contents, file, () => {
      this.#bytes += statSync(file).size;
      if (this.#bytes <= MAX_SOURCE_BYTES) return readFileSync(file);
      throw new NylError(`with ${displayPath(file)} the sources pass ${MAX_SOURCE_BYTES / 2 ** 20} MiB`, {
        hint: 'move large files out of packages and charts, or bundle one environment at a time',
      });
    });
  }

  /** `templates` and all that they mention, by absolute path. */
  templateFiles(root: string, templates: readonly string[], owner: Owner): string[] {
    const [taken, toScan] = [new Set(templates), new Set(templates)];
    for (const template of toScan) {
      const text = this.read(template).toString();
      this.#templates.add(template);
      // The `valuesFiles` of a deployment are settings, and belong to their environments.
      for (const mention of [...mentionedFiles(text), ...(owner === 'deployment' ? [] : mentionedValuesFiles(text))]) {
        if (owner !== 'package' && mention.kind === 'prefix' && mention.text === '') {
          this.#warn(
            `${displayPath(template)} reads a file by a computed name, so its whole folder is bundled; ${NARROWER}`,
          );
        }
        for (const file of this.#mentioned(mention, root, template)) {
          taken.add(file);
          if (mention.isTemplate) toScan.add(file);
        }
      }
    }
    return [...taken];
  }

  chartFiles(dir: string): string[] {
    const all = chartFilesIn({ dir });
    for (const file of all) this.#chartFiles.add(join(dir, file));
    const templates = all.filter((file) => CHART_PART.test(file) && /(^|\/)templates\//.test(file));
    const isNamed = (file: string) =>
      templates.some((template) =>
        this.read(join(dir, template)).includes(`"${file.replace(/^(charts\/[^/]+\/)+/, '')}"`),
      );
    return all
      .filter((file) => CHART_PART.test(file) || this.#accepts(dir, join(dir, file), () => isNamed(file)))
      .map((file) => join(dir, file));
  }

  /** A file that the deployment asks for by name is an input, whatever it holds. */
  noteNamed(file: string): void {
    const credential = credentialIn(this.read(file));
    if (credential)
      this.#warn(`${displayPath(file)} holds ${credential}, and is bundled unencrypted because it is read by name`);
  }

  /** A file less the credentials of sources. `known` are those that references in use hold. */
  withoutPasswords(file: string, known: ReadonlySet<string>, isDeployment: boolean): Buffer {
    const bytes = this.read(file);
    const inChart = this.#chartFiles.has(file) && !this.#templates.has(file);
    if (inChart ? !DEPENDENCY_LIST.test(file) : !SOURCE_TEXT.test(file) && !this.#templates.has(file)) return bytes;
    const text = bytes.toString();
    const settings = isDeployment ? withoutRepositoryPasswords(text) : text;
    const stored = inChart ? withoutWrittenSecrets(text) : withoutUrlPasswords(settings, known);
    if (stored === text || isSopsFile(text)) return bytes;
    this.session.reporter.info(`the credentials in ${displayPath(file)} are left out of the bundle`);
    this.stripped.add(file);
    return Buffer.from(stored);
  }

  #mentioned({ kind, text, isTemplate }: Mention, root: string, template: string): string[] {
    const starts = [...new Set(isTemplate ? [root, dirname(template)] : [root])].filter(
      (dir) => !escapes(root, resolve(dir, text)),
    );
    const isReadable = (file: string) => pathKind(file) === 'file' && statSync(file).isFile() && !escapes(root, file);
    const matches = (patterns: string[]) =>
      starts.flatMap((dir) =>
        globFiles(dir, patterns, kind === 'prefix' ? ['**/node_modules'] : []).map((file) => resolve(dir, file)),
      );
    if (kind === 'exact') {
      const files = starts.map((dir) => resolve(dir, text)).filter(isReadable);
      for (const file of files) this.noteNamed(file);
      return files;
    }
    if (kind === 'glob') {
      // `*.env` asks for such files as clearly as a name does.
      const isNamed = (file: string) => text.endsWith(`*${extname(file) || '/'}`) && !credentialIn(this.read(file));
      return matches([text]).filter((file) => isReadable(file) && this.#accepts(root, file, () => isNamed(file)));
    }
    const start = text && fastGlob.escapePath(text);
    const files = matches([`${start}*`, `${start}*/**`]).filter(
      (file) => isReadable(file) && this.#accepts(root, file, () => false),
    );
    // Encrypted stores travel only with the environments that name them.
    return files.filter((file) => !isSopsFile(this.read(file).toString()) || text !== '');
  }

  #accepts(root: string, file: string, isNamed: () => boolean): boolean {
    if (this.unwanted.some((path) => isInside(path, file) && !isInside(path, root))) return false;
    if (!hasStrayName(relative(root, file)) && !credentialIn(this.read(file))) return true;
    if (!isNamed()) this.leftOut.add(file);
    else this.noteNamed(file);
    return !this.leftOut.has(file);
  }

  #warn(message: string): void {
    if (!this.#warned.has(message)) this.session.reporter.warn(message);
    this.#warned.add(message);
  }
}
