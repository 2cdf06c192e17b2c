import { Ajv, type Options, type ValidateFunction } from 'ajv';
import { type Location, NylError } from '../model/errors.js';
import { stringifyJson } from '../model/json.js';
import { toJson, type Value, type ValueMap } from '../model/value.js';
import { Shape } from './schema-walk.js';
import { toViolations, type Violation } from './violations.js';

/** The `parameters` schema of a package. */
export interface Parameters {
  withDefaults(values: ValueMap): ValueMap;
  violations(values: ValueMap): Violation[];
  mapSensitive(values: ValueMap, replace: (sensitive: Value) => Value): ValueMap;
}

const OPTIONS: Options = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  // Compiling checks every keyword anyway, and loading the meta-schema would double the time.
  meta: false,
  validateSchema: false,
  code: { optimize: false },
  strictTypes: false,
  strictTuples: false,
  allowMatchingProperties: true,
  logger: false,
};

/** ajv knows no bigint. The nearest double is close enough to check. */
const forAjv = (value: ValueMap) => JSON.parse(stringifyJson(toJson(value)));

async function compile(text: string): Promise<ValidateFunction> {
  const { $schema, ...schema } = JSON.parse(text);
  const newDraft = /20(19|20)-/.test($schema) || /"(prefixItems|dependent\w+|unevaluated\w+)":/.test(text);
  const ajv = newDraft ? new (await import('ajv/dist/2020.js')).Ajv2020(OPTIONS) : new Ajv(OPTIONS);
  if (text.includes('"format":')) (await import('ajv-formats')).default.default(ajv);
  const annotations = new Set(text.match(/(?<=")x-[\w-]+(?=":)/g));
  ajv.addVocabulary([{ keyword: 'sensitive', schemaType: 'boolean' }, 'example', ...annotations]);
  return ajv.compile(schema);
}

export async function compileParameters(schema: ValueMap, location: Location): Promise<Parameters> {
  const text = JSON.stringify(forAjv(schema));
  const validate = await compile(text).catch((error: Error) => {
    throw new NylError(`parameters is not a valid JSON Schema: ${error.message.replace('strict mode: ', '')}`, {
      location,
      hint: 'mend the schema; keywords of your own must start with "x-"',
    });
  });
  const shape = new Shape(schema);
  const hasSensitive = text.includes('"sensitive":true');
  return {
    withDefaults: (values) => shape.withDefaults(values) as ValueMap,
    violations(values) {
      validate(forAjv(values));
      return [...shape.unknownKeys(values), ...toViolations(validate.errors)];
    },
    mapSensitive: (values, replace) => (hasSensitive ? (shape.mapSensitive(values, replace) as ValueMap) : values),
  };
}
