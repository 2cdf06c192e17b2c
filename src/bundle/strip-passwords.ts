// A bundle fetches nothing, so it needs none of the credentials that its sources were fetched with.
import { isAlias, isScalar, parseDocument, type Scalar, visit } from 'yaml';
import { isObject, type Json, objectsAt, stringAt, valueAt } from '../model/json.js';
import { BEST_EFFORT } from '../model/yaml/parse.js';
import { queryDigest, secretsIn, withoutWrittenSecrets } from '../sources/references.js';

// A short name alone, as in https://me@host, is no token.
const PASSWORD_OR_TOKEN = /^[\w+]+:\/\/([^/@:]*:[^/@]+|[^/@]{20,})@/;

/** The `repositories` of a deployment, in its base and in every environment. */
function repositoriesIn(deployment: Json) {
  const [spec, environments] = [valueAt(deployment, 'spec'), valueAt(deployment, 'spec', 'environments')];
  const layers = [spec, ...(isObject(environments) ? Object.values(environments) : [])];
  return layers.flatMap((layer) => objectsAt(layer, 'repositories'));
}

/** The text of nyl-deployment.yaml with each password that is written out under `repositories` made empty. */
export function withoutRepositoryPasswords(text: string): string {
  const document = parseDocument(text.replace(/\r(?!\n)/g, '\n'), BEST_EFFORT);
  const repositories = repositoriesIn(document.toJS({ maxAliasCount: -1 }));
  // A user name with no password is a token.
  const written = repositories.flatMap((entry) => {
    const key = 'password' in entry ? 'password' : 'username';
    return stringAt(entry, key) ? `${key} ${entry[key]}` : [];
  });
  const found = new Set<Scalar>();
  visit(document, {
    Pair(_, { key, value }) {
      const node = isAlias(value) ? value.resolve(document) : value;
      if (isScalar(node) && written.includes(`${key} ${node.value}`)) found.add(node);
    },
  });
  const ranges = [...found].flatMap(({ range }) => (range ? [range] : [])).sort(([a], [b]) => b - a);
  // The line breaks of a block scalar stay, so that errors give the lines of the source.
  const emptied = ranges.reduce(
    (rest, [start, end]) =>
      `${rest.slice(0, start)}""${rest.slice(start, end).replace(/[^\r\n]/g, '')}${rest.slice(end)}`,
    text,
  );
  return withoutUrlPasswords(
    emptied,
    new Set(repositories.flatMap((entry) => secretsIn(stringAt(entry, 'url') ?? ''))),
  );
}

/** Takes out the credentials that are `known` from references in use, and those that a reference plainly holds. */
export function withoutUrlPasswords(text: string, known: ReadonlySet<string>): string {
  return withoutWrittenSecrets(
    text,
    (url, isReference) =>
      (isReference && PASSWORD_OR_TOKEN.test(url)) || secretsIn(url).some((secret) => known.has(secret)),
    (query) => (known.has(queryDigest(query)) ? queryDigest(query) : ''),
  );
}
