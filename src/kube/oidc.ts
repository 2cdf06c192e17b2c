// The kubeconfig's `auth-provider: oidc`, as kubectl runs it.

import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { displayPath, NylError } from '../model/errors.js';
import { type Json, stringAt, tryParseJson, valueAt } from '../model/json.js';
import type { Session } from '../model/session.js';
import { toBase64 } from '../model/text.js';
import type { HttpRequest, HttpResponse } from '../system/exchange.js';
import { readText } from '../system/files.js';
import { isLoopback, proxyFor } from '../system/network.js';
import { sendOnce } from '../system/transport.js';
import { type ClusterAccess, readPem } from './kubeconfig.js';
import { readOidcSettings, saveTokens, type Tokens } from './oidc-tokens.js';

const EXPIRY_MARGIN_MS = 10_000;
/** How long another run may take to save the tokens that it has just been given. */
const OTHER_RUN_MS = 500;
const LOG_IN_AGAIN = 'log in again, to get a new id-token and refresh-token into the kubeconfig';

type Bearer = { token: string; expiresAt?: number };

/** The token, with the time until which it is good. Undefined once that has passed. */
function unexpired(token: string | undefined): Bearer | undefined {
  const claims = tryParseJson(Buffer.from(token?.split('.')[1] ?? '', 'base64url').toString());
  // Only the cluster can judge a token that names no expiry.
  const expiresAt = Number(valueAt(claims, 'exp') ?? Infinity) * 1000 - EXPIRY_MARGIN_MS;
  return token && Date.now() < expiresAt ? { token, expiresAt } : undefined;
}

export class OidcLogin {
  /** Tokens that could not be written to the kubeconfig. */
  #unsaved: Tokens | undefined;

  constructor(
    private readonly session: Session,
    private readonly user: ClusterAccess['user'],
  ) {}

  async credential(): Promise<Bearer> {
    const setting = this.#settings();
    const current = unexpired(setting('id-token'));
    if (current) return current;
    try {
      const tokens = await this.#refresh(setting);
      this.session.redactor.add(Object.values(tokens));
      this.#save({ ...this.#unsaved, ...tokens });
      return unexpired(tokens['id-token']) ?? { token: tokens['id-token'] };
    } catch (error) {
      // An issuer may take each refresh token only once, and a run that started with this one may have been first.
      await sleep(OTHER_RUN_MS);
      const theirs = unexpired(this.#settings()('id-token'));
      if (theirs) return theirs;
      throw error;
    }
  }

  /** They are read anew each time, since kubectl may have refreshed the tokens. */
  #settings() {
    const config = { ...readOidcSettings(this.user.file, this.user.name), ...this.#unsaved };
    const setting = (name: string) => String(valueAt(config, name) ?? '') || undefined;
    this.session.redactor.add(['id-token', 'refresh-token', 'client-secret'].map((name) => setting(name) ?? null));
    return setting;
  }

  /** Otherwise the kubeconfig could be left with a refresh token that is used up. */
  #save(tokens: Tokens): void {
    try {
      saveTokens(this.user.file, this.user.name, tokens);
      this.#unsaved = undefined;
    } catch {
      this.#unsaved = tokens;
      this.session.reporter.warn(
        `cannot save the refreshed OIDC tokens in ${displayPath(this.user.file)}\nhint: make it writable, with no YAML alias in that user, or you may have to log in again`,
      );
    }
  }

  #error(reason: string, hint = LOG_IN_AGAIN): NylError {
    const message = `the OIDC token of the user "${this.user.name}" has expired, and cannot be refreshed: ${reason}`;
    return new NylError(message, { location: { file: this.user.file }, hint });
  }

  async #refresh(setting: (name: string) => string | undefined): Promise<Tokens> {
    const required = (name: string) => {
      const value = setting(name);
      if (value === undefined) throw this.#error(`the kubeconfig has no ${name}`);
      return value;
    };
    const grant = { grant_type: 'refresh_token', refresh_token: required('refresh-token') };
    const [issuer, id, secret] = [required('idp-issuer-url'), required('client-id'), setting('client-secret') ?? ''];
    const read = async (path: string) => readText(resolve(dirname(this.user.file), path));
    const ca = await readPem(read, setting('idp-certificate-authority-data'), setting('idp-certificate-authority'));

    const metadata = await this.#send(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, ca);
    const endpoint = stringAt(tryParseJson(metadata.text), 'token_endpoint');
    if (!endpoint) {
      throw this.#error(`${issuer} names no token endpoint (HTTP ${metadata.status})`, 'check idp-issuer-url');
    }
    const post = (form: Record<string, string>, headers = {}) =>
      this.#send(endpoint, ca, {
        method: 'POST',
        headers: { ...headers, 'content-type': 'application/x-www-form-urlencoded' },
        body: new URLSearchParams(form).toString(),
      });
    // Some issuers take the client's login only in a header, and others only in the form.
    const basic = toBase64([id, secret].map(encodeURIComponent).join(':'));
    const first = await post(grant, { authorization: `Basic ${basic}` });
    const isFinal = first.status === 200 || stringAt(tryParseJson(first.text), 'error') === 'invalid_grant';
    const response = isFinal
      ? first
      : await post({ ...grant, client_id: id, ...(secret && { client_secret: secret }) });
    return this.#tokensIn(response.status, tryParseJson(response.text));
  }

  #tokensIn(status: number, answer: Json | undefined): Tokens {
    const [idToken, refreshToken] = [stringAt(answer, 'id_token'), stringAt(answer, 'refresh_token')];
    if (idToken) return { 'id-token': idToken, ...(refreshToken && { 'refresh-token': refreshToken }) };
    if (status === 200) throw this.#error('the issuer sent no id_token');
    const reason = ['error', 'error_description'].flatMap((field) => stringAt(answer, field) ?? []).join(': ');
    const hint = status >= 500 ? 'try again later' : undefined;
    throw this.#error(`the issuer answered with HTTP ${status}${reason && ` (${reason})`}`, hint);
  }

  async #send(
    address: string,
    ca: string | undefined,
    request: Omit<HttpRequest, 'path'> = { method: 'GET', headers: {} },
  ): Promise<HttpResponse> {
    const server = URL.canParse(address) ? new URL(address) : undefined;
    if (!server || !(server.protocol === 'https:' || (server.protocol === 'http:' && isLoopback(server)))) {
      throw this.#error(`${address} is not an https URL`, 'check idp-issuer-url');
    }
    const endpoint = { server, ca, insecure: false, proxy: proxyFor(this.session, server) };
    const headers = { ...request.headers, accept: 'application/json', 'user-agent': 'nyl' };
    return sendOnce(endpoint, { ...request, headers }).catch(({ message, code }) => {
      const hint = 'check the network, idp-issuer-url and idp-certificate-authority';
      throw this.#error(`cannot reach ${server.origin}: ${message || code}`, hint);
    });
  }
}
