import type { OutgoingHttpHeaders } from 'node:http';
import { isObject, stringAt, valueAt } from '../model/json.js';
import { once } from '../model/memo.js';
import type { Session } from '../model/session.js';
import { toBase64 } from '../model/text.js';
import type { ClientCertificate } from '../system/transport.js';
import { runCredentialPlugin } from './credential-plugin.js';
import { type ClusterAccess, type FileReader, readPem } from './kubeconfig.js';

export interface Credential extends ClientCertificate {
  token?: string;
  /** When to ask for a new one, in milliseconds since the epoch. */
  expiresAt?: number;
}

// The kubelet rotates a Pod's token in place.
const REREAD_MS = 60_000;

/** The server reads a header as UTF-8, but Node sends only the lowest byte of each character. */
const toHeaderValue = (value: unknown) => Buffer.from(String(value).trim()).toString('latin1');

async function tokenFromAuthProvider({ cluster, user }: ClusterAccess): Promise<string | undefined> {
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: cluster.name, server: 'https://unused', skipTLSVerify: false },
    { name: user.name, authProvider: user.authProvider },
  );
  const headers: Record<string, string> = {};
  await config.applyToHTTPSOptions({ headers });
  return headers.Authorization?.replace(/^Bearer /, '');
}

/** Hands out the user's credential. It is fetched once, and again only when it expires or is rejected. */
export class Credentials {
  #current: Promise<Credential> | undefined;
  readonly #oidc = once(async () => new (await import('./oidc.js')).OidcLogin(this.session, this.source.access.user));

  constructor(
    private readonly session: Session,
    private readonly source: { access: ClusterAccess; read: FileReader; endpoint: { ca?: string } },
  ) {
    const { password, authProvider } = source.access.user;
    const secrets = ['client-secret', 'refresh-token'].map((field) => stringAt(authProvider, 'config', field) ?? null);
    session.redactor.add([password ?? null, ...secrets]);
  }

  get isRenewable(): boolean {
    const { exec, tokenFile, authProvider } = this.source.access.user;
    return Boolean(exec || tokenFile || authProvider);
  }

  async get(): Promise<Credential> {
    this.#current ??= this.#fetch();
    const credential = await this.#current;
    return Date.now() < (credential.expiresAt ?? Infinity) ? credential : this.replace(credential);
  }

  /** Many requests fail together on one stale credential; only the first of them fetches another. */
  async replace(stale: Credential): Promise<Credential> {
    const pending = this.#current;
    if ((await pending) === stale && this.#current === pending) this.#current = undefined;
    this.#current ??= this.#fetch();
    return this.#current;
  }

  headers({ token }: Credential): OutgoingHttpHeaders {
    const { username, password } = this.source.access.user;
    const basic = username && `Basic ${toBase64(`${username}:${password ?? ''}`)}`;
    const authorization = token ? `Bearer ${token}` : basic;
    return { ...(authorization && { authorization }), ...this.#impersonation() };
  }

  readonly #impersonation = once((): OutgoingHttpHeaders => {
    const { user } = this.source.access.written;
    const extra = valueAt(user, 'as-user-extra');
    const headers = [
      ['impersonate-user', user.as],
      ['impersonate-uid', user['as-uid']],
      ['impersonate-group', user['as-groups']],
      ...Object.entries(isObject(extra) ? extra : {}).map(([key, values]) => [
        `impersonate-extra-${encodeURIComponent(key)}`,
        values,
      ]),
    ];
    const given = headers.filter(([, value]) => value);
    return Object.fromEntries(given.map(([name, value]) => [name, [value].flat().map(toHeaderValue)]));
  });

  async #fetch(): Promise<Credential> {
    const credential = await this.#fromKubeconfig();
    const usePlugin = this.source.access.user.exec && !credential.token && !credential.cert;
    const result = usePlugin
      ? await runCredentialPlugin(this.session, this.source.access, this.source.endpoint.ca)
      : credential;
    this.session.redactor.add([result.token ?? null, result.key ?? null]);
    return result;
  }

  async #fromKubeconfig(): Promise<Credential> {
    const { user } = this.source.access;
    const cert = await readPem(this.source.read, user.certData, user.certFile);
    const key = await readPem(this.source.read, user.keyData, user.keyFile);
    const expiresAt = Date.now() + REREAD_MS;
    if (user.tokenFile) return { cert, key, expiresAt, token: (await this.source.read(user.tokenFile)).trim() };
    if (user.authProvider?.name === 'oidc') return { cert, key, ...(await (await this.#oidc()).credential()) };
    if (user.authProvider) return { cert, key, expiresAt, token: await tokenFromAuthProvider(this.source.access) };
    return { cert, key, token: user.token ? String(user.token).trim() : undefined };
  }
}
