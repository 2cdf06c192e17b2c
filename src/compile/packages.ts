import { isNylApiVersion } from '../config/kinds.js';
import { loadPackage, type Package } from '../config/package.js';
import { mergeLayers } from '../config/values.js';
import { isAboutValue, throwViolations } from '../config/violations.js';
import { displayPath, lazyLocation, NylError, placed, type Step } from '../model/errors.js';
import { type GivenValues, layerIn, printedBy, type ValueLayer } from '../model/given-values.js';
import type { Path } from '../model/json.js';
import { memo } from '../model/memo.js';
import type { Session } from '../model/session.js';
import type { StubChoices } from '../model/stub-choices.js';
import { extentOf, isStubbed, type Value, type ValueMap, valueIn } from '../model/value.js';
import { unwatched } from '../model/value-reads.js';
import { readLeniently } from '../model/yaml/lenient.js';
import { readManifests, type YamlDocument } from '../model/yaml/read.js';
import type { Place, Resolver } from '../sources/sources.js';
import { readText } from '../system/files.js';
import { type Exposed, Templates } from '../template/templates.js';
import { filesContext } from './context.js';

const MAX_PACKAGE_DEPTH = 100;
const MAX_PACKAGE_USES = 50_000;
const MAX_RUN_VALUES = 4_000_000;
/** What a document takes beyond its own values. */
const VALUES_PER_DOCUMENT = 20;

/** Where a document stands: what its references resolve from, and how the compiler got there. */
export interface Site {
  place: Place;
  chain: readonly Step[];
  /** The paths of the packages around it, outermost first. */
  packages: readonly string[];
  /** The values of the innermost of these, or else of the deployment. */
  given: GivenValues;
}

/** An `Application` or a `Package` resource, which asks for a package. */
export interface PackageUse {
  document: YamlDocument;
  spec: { package: string; templated?: boolean };
  site: Site;
  /** What an application's `valuesFiles` give, beneath the document's own values. */
  fileLayers?: readonly ValueLayer[];
}

/** One pass over the deployment, or over one application. */
export interface Pass {
  /** What templates see beside `Values` and `Files`. */
  context: Record<string, Exposed>;
  /** Gives what templates get in place of a `sensitive` value. */
  sensitive(value: Value): Value;
  uses: number;
  /** Shared by the passes that run side by side. After one has failed, the others render nothing more. */
  run: { values: number; failure?: unknown };
}

const itemsOf = ({ value }: YamlDocument) =>
  value instanceof Map && value.get('kind') === 'List' ? value.get('items') : undefined;

/** The documents themselves, with the items of a `List` in its place. */
export function flattenLists(documents: YamlDocument[]): YamlDocument[] {
  if (!documents.some(itemsOf)) return documents;
  return documents.flatMap((document) => {
    const { locate } = document;
    const items = itemsOf(document);
    if (!Array.isArray(items)) return [document];
    const inner = items.map(
      (item, index): YamlDocument => ({ value: item, locate: (path = []) => locate(['items', index, ...path]) }),
    );
    return flattenLists(inner.filter((item) => item.value !== null));
  });
}

function checkNesting(path: string, { packages }: Site, pass: Pass): void {
  if (packages.includes(path)) {
    const cycle = [...packages.slice(packages.indexOf(path)), path].map(displayPath).join(' > ');
    throw new NylError(`packages form a cycle: ${cycle}`, { hint: 'remove one of these Package resources' });
  }
  if (packages.length >= MAX_PACKAGE_DEPTH) {
    throw new NylError(`packages are nested more than ${MAX_PACKAGE_DEPTH} deep`, { hint: 'nest them less' });
  }
  if (++pass.uses > MAX_PACKAGE_USES) {
    throw new NylError(`this expands to more than ${MAX_PACKAGE_USES} packages`, {
      hint: 'look for Package resources that multiply',
    });
  }
}

/** Each template is within its own limits, but packages can use one another many times. */
function withinRunLimit(documents: YamlDocument[], file: string, { run }: Pass): YamlDocument[] {
  for (const { value } of documents) run.values += VALUES_PER_DOCUMENT + unwatched(() => extentOf(value)).values;
  if (run.values <= MAX_RUN_VALUES) return documents;
  throw new NylError(`the packages of this run print more than ${MAX_RUN_VALUES.toLocaleString('en')} values`, {
    location: { file },
    hint: 'look for Package resources or values that multiply, or choose fewer applications with --app',
  });
}

const isNylKind = (value: Value) => value instanceof Map && isNylApiVersion(value.get('apiVersion'));

function readPlainManifests(file: string): YamlDocument[] {
  return readLeniently(readText(file), (text) => readManifests(text, file, isNylKind));
}

function readDownloadedManifests(file: string): YamlDocument[] {
  const documents = flattenLists(readPlainManifests(file));
  if (documents.length === 0) throw new NylError(`${displayPath(file)} holds no manifests`, { hint: 'check the URL' });
  refuseNylKinds(documents, 'manifests from a URL');
  return documents;
}

/** Expanding them would let plain manifests read local packages and use the deployment's credentials. */
export function refuseNylKinds(documents: readonly YamlDocument[], holder: string): void {
  const found = documents.find(({ value }) => isNylKind(value));
  if (!found) return;
  throw new NylError(`${holder} may not hold a nyl ${valueIn(found.value, ['kind'])}`, {
    location: found.locate(),
    hint: 'put it in a package instead',
  });
}

/** Finds, loads and renders packages. Each is loaded once a run. */
export class Packages {
  readonly templates: Templates;
  /** The uses of packages that have `sensitive` parameters, each with its values as `replace` would leave them. */
  readonly withSensitive: { given: GivenValues; replacing(replace: (sensitive: Value) => Value): ValueMap }[] = [];
  /** By the document that asks for the package. */
  readonly givenTo = new WeakMap<YamlDocument, GivenValues>();
  readonly #loaded = new Map<string, Promise<Package>>();
  readonly #plainFiles = new Map<string, YamlDocument[]>();

  constructor(
    readonly session: Session,
    readonly sources: Resolver,
    stubChoices?: StubChoices,
  ) {
    this.templates = new Templates(session, stubChoices);
  }

  /** The documents of a package, and the site that they stand in. */
  async render(use: PackageUse, pass: Pass): Promise<{ documents: YamlDocument[]; site: Site }> {
    const { document, spec, site: outer } = use;
    let { chain } = outer;
    try {
      const { path, place, isPlain } = await this.sources.resolve(
        { kind: 'package', package: spec.package },
        outer.place,
      );
      if (isPlain && spec.templated)
        throw new NylError('manifests from a URL are never templated', {
          hint: 'remove `templated`, and change them with `patches`',
        });
      checkNesting(path, outer, pass);
      const loaded = await memo(this.#loaded, path, () => loadPackage(path, place.checkout));
      // The step of an application already points at this document.
      const location = outer.packages.length > 0 ? lazyLocation(document.locate) : undefined;
      chain = [...chain, { label: `package ${loaded.name}`, location }];
      if (pass.run.failure) throw pass.run.failure;
      const given = this.#values(loaded, use, pass);
      this.givenTo.set(document, given);
      const context = { ...pass.context, Files: filesContext(loaded.root) };
      const read = (path: string) => {
        if (isPlain) return memo(this.#plainFiles, path, () => readDownloadedManifests(path));
        if (spec.templated === false) return memo(this.#plainFiles, path, () => readPlainManifests(path));
        const print = (Values: ValueMap) =>
          flattenLists(this.templates.render({ root: loaded.root, path }, { ...context, Values }));
        return printedBy({ given, print: async (values) => print(values) }, print(given.values));
      };
      const documents = loaded.templates.flatMap((file) => withinRunLimit(read(file), file, pass));
      return { documents: flattenLists(documents), site: { place, chain, packages: [...outer.packages, path], given } };
    } catch (error) {
      pass.run.failure ??= placed(error, { location: document.locate(['spec', 'package']), chain });
      throw pass.run.failure;
    }
  }

  #values({ name, parameters, locateDefault }: Package, use: PackageUse, pass: Pass): GivenValues {
    const label = `package ${name}`;
    const inDocument = layerIn(use.document);
    const layers = [...(use.fileLayers ?? []), inDocument];
    const own = layers.length > 1 ? mergeLayers(layers) : inDocument.values;
    if (!parameters || !locateDefault) return { label, values: own, layers };
    let hasSensitive = false;
    const { values, violations } = parameters.resolve(own, (value) => {
      hasSensitive = true;
      return pass.sensitive(value);
    });
    const setterOf = (path: Path) => layers.findLast(({ values }) => valueIn(values, path) !== undefined);
    // What a stubbed number really is, and so whether it is within its limits, is unknown.
    const known = violations.filter((each) => !(isAboutValue(each) && isStubbed(valueIn(own, each.path))));
    throwViolations(known, ['Values'], (path) => (setterOf(path) ?? inDocument).locate(path));
    const given = { label, values, layers: [{ values, locate: locateDefault }, ...layers] };
    if (hasSensitive) this.withSensitive.push({ given, replacing: (by) => parameters.resolve(own, by).values });
    return given;
  }
}
