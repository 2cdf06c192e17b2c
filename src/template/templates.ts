import { dirname, relative, resolve } from 'node:path';
import nunjucks, { type Template } from 'nunjucks/src/environment.js';
import { NylError } from '../model/errors.js';
import { memo } from '../model/memo.js';
import type { Session } from '../model/session.js';
import type { StubChoices } from '../model/stub-choices.js';
import type { Value } from '../model/value.js';
import { WatchedMap } from '../model/value-reads.js';
import type { YamlDocument } from '../model/yaml/read.js';
import { escapes, pathKind, readText } from '../system/files.js';
import { ParseCache, readOutput } from './output/documents.js';
import { captured } from './output/markup.js';
import type { Data, Output } from './runtime/data.js';
import { spend, tracked } from './runtime/progress.js';
import { Render } from './runtime/render.js';
import { SecretTrace } from './runtime/secret-trace.js';
import { compileTemplate } from './syntax/compiler.js';

/** What a template can be given. A function checks its own arguments; its `NylError` gets the place of the call. */
export type Exposed = Value | ((...args: Value[]) => Value) | ReadonlyMap<string, Exposed>;

export interface TemplateFile {
  /** The package's folder. Included files are looked for there, then beside the including file, and never outside. */
  root: string;
  path: string;
  /** Used in place of the file's content. */
  text?: string;
}

function findFile(root: string, folder: string, name: string): string | undefined {
  // Asking the file system takes as long as many steps.
  spend(300);
  const inside = [resolve(root, name), resolve(folder, name)].filter((path) => !escapes(root, path));
  if (inside.length > 0) return inside.find((path) => pathKind(path) === 'file');
  throw new NylError(`the template "${name}" is outside the package`, { hint: 'move it into the package' });
}

/** Renders the templates of one run. Each is compiled once, and each distinct YAML document is parsed once. */
export class Templates {
  readonly #session: Session;
  readonly #environment = new nunjucks.Environment({
    getSource: (path) => ({ src: this.#compile(path, readText(path)), path }),
  });
  readonly #fromText = new Map<string, Template>();
  readonly #found = new Map<string, string | undefined>();
  readonly #names = new Map<string, string>();
  readonly #parsed = new ParseCache();

  constructor(
    session: Session,
    private readonly stubChoices?: StubChoices,
  ) {
    this.#session = session;
  }

  /** The YAML documents of a template, less the empty ones. They locate their parts in the template. */
  render(file: TemplateFile, context: Record<string, Exposed>): YamlDocument[] {
    return this.#run(file, context, (output, trace) => {
      const documents = readOutput(output, this.#parsed).filter(({ value }) => value !== null);
      if (trace.hasSecretSource) for (const { value } of documents) trace.derive(value, true);
      return documents;
    });
  }

  /** The text that Jinja2 would print. */
  renderText(file: TemplateFile, context: Record<string, Exposed>): string {
    return this.#run(file, context, (output) => captured(output).text);
  }

  #run<T>(file: TemplateFile, context: Record<string, Exposed>, finish: (output: Output, trace: SecretTrace) => T): T {
    const { root, path } = file;
    const { redactor } = this.#session;
    const template = this.#load(file);
    const readers = context.Values instanceof WatchedMap ? context.Values.reads.templates : undefined;
    readers?.set(path, file.text);
    const render = new Render((name, from) => {
      const found = this.#find(root, from.file.path, name);
      if (found !== undefined) readers?.set(found, undefined);
      return found === undefined ? undefined : this.#load({ root, path: found });
    }, context);
    const trace = new SecretTrace(redactor);
    redactor.addTemplate(memo(this.#names, `${root}\0${path}`, () => relative(root, path)));
    trace.receive(Object.values(context) as Data[]);
    const work = () => finish(render.run(template), trace);
    try {
      return tracked({ file: { path, text: '' }, offset: 0 }, work, trace, this.stubChoices);
    } catch (error) {
      if (!(error instanceof NylError)) throw error;
      if (trace.hasSecretSource)
        trace.derive(
          error.message.split('"').filter((_, index) => index % 2 === 1),
          true,
        );
      throw trace.hasSecret ? redactor.maskRenderError(error) : redactor.markSafe(error);
    }
  }

  #compile(path: string, text: string) {
    const file = { path, text: text.replace(/\r\n?/g, '\n') };
    this.#session.redactor.addTemplate(text);
    return tracked({ file, offset: 0 }, () => compileTemplate(file));
  }

  #load({ path, text }: TemplateFile): Template {
    if (text === undefined) return this.#environment.getTemplate(path, true);
    const make = () => new nunjucks.Template(this.#compile(path, text), this.#environment, path, true);
    return memo(this.#fromText, `${path}\0${text}`, make);
  }

  #find(root: string, from: string, name: string): string | undefined {
    if (name.includes('\0')) return undefined;
    return memo(this.#found, `${root}\0${from}\0${name}`, () => findFile(root, dirname(from), name));
  }
}
