import { fromPointer, type Path } from '../model/json.js';
import { memo } from '../model/memo.js';
import { mapAt, type Value, type ValueMap } from '../model/value.js';
import { unknownKey, type Violation } from './violations.js';

/** `always` applies to a value; `option` is a branch of anyOf or oneOf; `condition` hangs on if, then or else. */
type Force = 'always' | 'option' | 'condition';

interface Part {
  schema: ValueMap;
  force: Force;
}

const BRANCHES: Record<string, Force> = {
  allOf: 'always',
  anyOf: 'option',
  oneOf: 'option',
  if: 'condition',
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
  then: 'condition',
  else: 'condition',
};
const OTHER_KEYS = ['additionalProperties', 'patternProperties', 'unevaluatedProperties', 'propertyNames'];

const listAt = (schema: ValueMap, key: string) => [schema.get(key) ?? []].flat();

/**
 * All the schemas that speak of one place in the values, through `$ref` and the combining keywords.
 * ajv sees each of them alone, so it cannot tell a misspelt key from one that a sibling declares.
 */
export class Shape {
  readonly #parts: Part[] = [];
  readonly #children = new Map<string, Shape>();
  /** Keys that some schema names. */
  readonly #declared: Set<string>;

  constructor(
    readonly root: ValueMap,
    schemas: readonly (readonly [Value | undefined, Force])[] = [[root, 'always']],
  ) {
    for (const [schema, force] of schemas) this.#add(schema, force);
    const names = ({ schema }: Part) => [
      ...mapAt(schema, 'properties').keys(),
      ...listAt(schema, 'required').map(String),
    ];
    this.#declared = new Set(this.#parts.flatMap(names));
  }

  #add(schema: Value | undefined, force: Force): void {
    if (!(schema instanceof Map) || this.#parts.some((part) => part.schema === schema)) return;
    this.#parts.push({ schema, force });
    const ref = schema.get('$ref');
    if (typeof ref === 'string' && /^#(\/|$)/.test(ref)) {
      this.#add(fromPointer(decodeURIComponent(ref)).reduce(mapAt, this.root), force);
    }
    for (const [keyword, branchForce] of Object.entries(BRANCHES)) {
      const weaker = force === 'condition' || branchForce === 'always' ? force : branchForce;
      for (const branch of listAt(schema, keyword)) this.#add(branch, weaker);
    }
  }

  #child(id: string, pick: (schema: ValueMap) => (Value | undefined)[]): Shape {
    const schemas = () =>
      this.#parts.flatMap(({ schema, force }) => pick(schema).map((child) => [child, force] as const));
    return memo(this.#children, id, () => new Shape(this.root, schemas()));
  }

  #entry(key: string): Shape {
    return this.#child(`.${key}`, (schema) => {
      const patterns = [...mapAt(schema, 'patternProperties')].filter(([pattern]) =>
        new RegExp(pattern, 'u').test(key),
      );
      const own = [mapAt(schema, 'properties').get(key), ...patterns.map(([, child]) => child)].filter(Boolean);
      return own.length > 0 ? own : [schema.get('additionalProperties')];
    });
  }

  #item(index: number): Shape {
    const tupleOf = (schema: ValueMap) => [schema.get('prefixItems'), schema.get('items')].find(Array.isArray);
    const id = this.#parts.some(({ schema }) => tupleOf(schema)) ? `[${index}]` : '[]';
    return this.#child(id, (schema) => [tupleOf(schema)?.[index] ?? schema.get('items')]);
  }

  #certain(): ValueMap[] {
    return this.#parts.filter(({ force }) => force === 'always').map(({ schema }) => schema);
  }

  /** `value` with defaults filled in. A map that was left out is made if its defaults give all that it requires. */
  withDefaults(value: Value | undefined, making: readonly ValueMap[] = []): Value | undefined {
    if (this.#parts.length === 0) return value;
    if (Array.isArray(value)) return value.map((item, index) => this.#item(index).withDefaults(item, making) ?? null);
    if (value instanceof Map) {
      const filled: ValueMap = new Map();
      for (const key of new Set([...value.keys(), ...this.#declared])) {
        const item = this.#entry(key).withDefaults(value.get(key), making);
        if (item !== undefined) filled.set(key, item);
      }
      return filled;
    }
    const certain = this.#certain();
    // A schema that holds itself would be filled in for ever.
    if (value !== undefined || certain.some((schema) => making.includes(schema))) return value;
    const given = certain.find((schema) => schema.has('default'))?.get('default');
    if (given !== undefined) return this.withDefaults(given, [...making, ...certain]);
    const made = this.withDefaults(new Map(), [...making, ...certain]) as ValueMap;
    const complete = certain.every((schema) => listAt(schema, 'required').every((key) => made.has(String(key))));
    return made.size > 0 && complete ? made : undefined;
  }

  /** Keys that no schema names, in maps whose schemas list `properties` and say nothing of other keys. */
  *unknownKeys(value: Value, path: Path = []): Generator<Violation> {
    if (this.#parts.length === 0) return;
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) yield* this.#item(index).unknownKeys(item, [...path, index]);
    }
    if (!(value instanceof Map)) return;
    const closed =
      this.#parts.some(({ schema, force }) => force !== 'condition' && schema.has('properties')) &&
      !this.#parts.some(({ schema }) => OTHER_KEYS.some((keyword) => schema.has(keyword)));
    for (const [key, item] of value) {
      if (closed && !this.#declared.has(key)) yield unknownKey(path, key, this.#declared);
      else yield* this.#entry(key).unknownKeys(item, [...path, key]);
    }
  }

  /** `value` with each part that is marked `sensitive` passed through `replace`. */
  mapSensitive(value: Value, replace: (sensitive: Value) => Value): Value {
    if (this.#parts.some(({ schema }) => schema.get('sensitive') === true)) return replace(value);
    if (this.#parts.length === 0) return value;
    if (Array.isArray(value)) return value.map((item, index) => this.#item(index).mapSensitive(item, replace));
    if (!(value instanceof Map)) return value;
    return new Map([...value].map(([key, item]) => [key, this.#entry(key).mapSensitive(item, replace)]));
  }
}
