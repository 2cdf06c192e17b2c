// Reads one KV secret of Vault or OpenBao, with the two requests that `vault kv get` makes.
import { parse } from 'lossless-json';
import pRetry from 'p-retry';
import { hasCode, NylError } from '../model/errors.js';
import { exactInteger, isObject, stringAt, tryParseJson, valueAt } from '../model/json.js';
import type { VaultStore } from '../model/secret-store.js';
import { during, type Session } from '../model/session.js';
import { SpelledNumber, type Value, type ValueMap, valueIn } from '../model/value.js';
import type { HttpResponse } from '../system/exchange.js';
import { sendOnce } from '../system/transport.js';
import { NoKeys } from './sops-file.js';
import { type VaultConnection, vaultConnection } from './vault-connection.js';

/** 412 comes from a replica that lags behind. */
const PASSING_STATUS = [412, 429, 500, 502, 503, 504];
const REDIRECT_STATUS = [301, 302, 307, 308];
const MAX_REASON_LENGTH = 300;

/** Keeps big integers whole, and `1.10` as it is spelled. */
function readNumber(text: string): Value {
  const value = /^-?\d+$/.test(text) ? exactInteger(BigInt(text)) : Number(text);
  return String(value) === text ? value : new SpelledNumber(value, text);
}

function toValue(parsed: unknown): Value {
  if (Array.isArray(parsed)) return parsed.map(toValue);
  if (!isObject(parsed) || parsed instanceof SpelledNumber) return parsed as Value;
  return new Map(Object.entries(parsed).map(([key, item]) => [key, toValue(item)]));
}

/** The status, and Vault's own reasons. Any other body is left out: it may be a login page, or echo the token. */
function describeAnswer({ status, text }: HttpResponse): string {
  const errors = valueAt(tryParseJson(text), 'errors');
  const said = (Array.isArray(errors) ? errors.join('; ') : '').replace(/^\d+ errors? occurred:|[\s*\p{Cc}]+/gu, ' ');
  return `HTTP ${status}${said.trim() && said.length <= MAX_REASON_LENGTH ? ` (${said.trim()})` : ''}`;
}

class VaultReader {
  readonly #name: string;

  constructor(
    private readonly session: Session,
    private readonly connection: VaultConnection,
    private readonly store: VaultStore,
  ) {
    this.#name = `${store.mount}/${store.path}`;
  }

  async read(): Promise<ValueMap> {
    const { mount, path } = this.store;
    const isVersioned = await this.#isVersioned();
    const response = await this.#get(isVersioned ? `${mount}/data/${path}` : this.#name);
    const body = tryParseJson(response.text);
    if (response.status === 404 && valueAt(body, 'data', 'metadata')) {
      throw this.#error('its latest version is deleted', 'restore it with `vault kv undelete` or `vault kv rollback`');
    }
    if (response.status === 404 && valueAt(body, 'errors')) {
      throw this.#error('there is no such secret', `check the path; \`vault kv list -mount=${mount} /\` lists them`);
    }
    const answer = response.status === 200 && body ? toValue(parse(response.text, null, readNumber)) : undefined;
    const secret = valueIn(answer, isVersioned ? ['data', 'data'] : ['data']);
    if (secret instanceof Map) return secret;
    throw this.#refusal(response);
  }

  /** Only a KV engine is read. Any other path may tell of the token itself, or issue a credential with each read. */
  async #isVersioned(): Promise<boolean> {
    const { mount } = this.store;
    const response = await this.#get(`sys/internal/ui/mounts/${mount}`);
    const engine = response.status === 200 ? valueAt(tryParseJson(response.text), 'data') : undefined;
    const [type, root] = [stringAt(engine, 'type'), stringAt(engine, 'path')];
    if (!type || !root) throw this.#refusal(response);
    if (type !== 'kv' && type !== 'generic') {
      throw this.#error(`"${mount}" is no KV engine, but of the type ${type}`, 'name the mount of a KV engine');
    }
    // A namespace may come before it.
    if (!`/${mount}/`.endsWith(`/${root}`)) {
      throw this.#error(`the engine is mounted at ${root}`, 'give only that as mount, and the rest as path');
    }
    return stringAt(engine, 'options', 'version') === '2';
  }

  #error(reason: string, hint: string, code?: 'transient'): NylError {
    const message = `cannot read ${this.#name} from Vault at ${this.connection.address.origin}: ${reason}`;
    return new NylError(message, { hint, code });
  }

  #refusal(response: HttpResponse): NylError {
    const { token, loginHint } = this.connection;
    if (![401, 403].includes(response.status)) {
      const reason = response.status === 200 ? 'the answer is not what Vault sends' : describeAnswer(response);
      return this.#error(reason, 'check VAULT_ADDR and VAULT_NAMESPACE; `vault status` should work');
    }
    if (!token) return new NoKeys('there is no token for Vault', { hint: loginHint });
    const hint = `check the mount, and that the token's policy may read the secret; if it has expired, ${loginHint}`;
    return this.#error(describeAnswer(response), hint);
  }

  #get(path: string): Promise<HttpResponse> {
    const { origin, pathname } = this.connection.address;
    const encoded = path.split('/').map(encodeURIComponent).join('/');
    const url = new URL(`${origin}${pathname.replace(/\/+$/, '')}/v1/${encoded}`);
    const attempt = async () => {
      const response = await this.#following(url);
      if (!PASSING_STATUS.includes(response.status)) return response;
      throw this.#error(describeAnswer(response), 'try again once `vault status` shows that it is up', 'transient');
    };
    return pRetry(attempt, { retries: 2, minTimeout: 200, shouldRetry: ({ error }) => hasCode(error, 'transient') });
  }

  /** A standby server names the active one, with a 307 to the same path. A login page on another host gets no token. */
  async #following(url: URL): Promise<HttpResponse> {
    const response = await this.#send(url);
    const { location } = response.headers;
    if (!REDIRECT_STATUS.includes(response.status) || !location || !URL.canParse(location, url.href)) return response;
    const target = new URL(location, url);
    const isStandby =
      response.status === 307 && target.pathname.startsWith('/v1/') && url.pathname.endsWith(target.pathname);
    if (!isStandby && target.hostname !== url.hostname) {
      throw this.#error(
        `it redirects to ${target.origin}, but not as a standby server does`,
        'set VAULT_ADDR to Vault itself, with no login page before it',
      );
    }
    if (target.protocol === 'https:' || target.protocol === url.protocol) return this.#send(target);
    throw this.#error('it redirects to an address without TLS', "check the api_addr in Vault's configuration");
  }

  async #send(url: URL): Promise<HttpResponse> {
    const { token, namespace, client, endpointFor } = this.connection;
    const headers = {
      'user-agent': 'nyl',
      'x-vault-request': 'true',
      ...(token && { 'x-vault-token': token }),
      ...(namespace && { 'x-vault-namespace': namespace }),
    };
    this.session.reporter.debug(`GET ${url.origin}${url.pathname}`);
    return sendOnce(endpointFor(url), { method: 'GET', headers }, client).catch((error) => {
      if (error instanceof NylError) throw error;
      const { code = '', message } = error as NodeJS.ErrnoException;
      if (code === 'EPROTO') throw this.#error('the server does not speak TLS', 'check the scheme of VAULT_ADDR');
      if (/ALERT/.test(code)) {
        throw this.#error('the server refused the TLS connection', 'check VAULT_CLIENT_CERT and VAULT_CLIENT_KEY');
      }
      if (/CERT|SIGNATURE/.test(code)) throw this.#error(message, 'check VAULT_CACERT and VAULT_TLS_SERVER_NAME');
      const passes = /^(ECONN(RESET|REFUSED)|EPIPE|EAI_AGAIN)$/.test(code) ? 'transient' : undefined;
      throw this.#error(message || code, 'check VAULT_ADDR, the network and the proxy', passes);
    });
  }
}

/** The keys and values of the secret's latest version. Anything short of them is an error. */
export function readVault(session: Session, store: VaultStore): Promise<ValueMap> {
  const read = async () => new VaultReader(session, vaultConnection(session, store.login), store).read();
  return during(session, `reading ${store.mount}/${store.path} from Vault`, read);
}
