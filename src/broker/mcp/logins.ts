// OAuth for MCP servers. The SDK speaks the protocol; this keeps the tokens, and has each refreshed only once.
import { randomBytes } from 'node:crypto'
import type { OAuthClientProvider, OAuthDiscoveryState } from '@modelcontextprotocol/sdk/client/auth.js'
import type { OAuthClientInformationMixed, OAuthTokens } from '@modelcontextprotocol/sdk/shared/auth.js'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { StoredCredential } from '../../protocol/settings-api.js'
import type { McpServerConfig } from '../../store/config-schema.js'
import type { Credentials } from '../credentials/credentials.js'
import { reasonOf } from '../outbound/causes.js'
import type { Fetch } from '../outbound/outbound.js'

const sdk = () => import('@modelcontextprotocol/sdk/client/auth.js')

const REQUEST_MS = 30_000

/** The errors of OAuth after which a refresh token is of no further use. */
const LOGIN_ENDERS = ['invalid_grant', 'invalid_client', 'unauthorized_client']

/** As it is stored, among the credentials. */
interface Login {
  /** Its tokens go to this server only. */
  url: string
  discovery?: OAuthDiscoveryState
  client?: OAuthClientInformationMixed
  tokens?: OAuthTokens
}

interface Attempt {
  login: Login
  provider: OAuthClientProvider
  state: string
}

const credentialOf = (server: string): string => `mcp.${server}.oauth`

export const needsLogin = (server: string): HutchError =>
  new HutchError('unauthorized', 'it needs a login', `Run "hutch mcp login ${server}".`)

export class Logins {
  /** While one is being read or refreshed, all who need it wait for the same outcome. */
  readonly #logins = new Map<string, Promise<Login | undefined>>()
  readonly #attempts = new Map<string, Attempt>()
  readonly #fetch: Fetch

  constructor(
    private readonly credentials: Credentials,
    fetch: Fetch,
  ) {
    this.#fetch = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_MS) })
  }

  async token(server: string, url: string): Promise<string | undefined> {
    const login = await this.#current(server)
    return login?.url === url ? login.tokens?.access_token : undefined
  }

  /** Replaces a token that the server has refused, unless that has been done since. */
  async refresh(server: string, refused: string): Promise<void> {
    const before = this.#current(server)
    const after = before.then((login) =>
      login?.tokens?.access_token === refused ? this.#refresh(server, login) : login,
    )
    this.#set(
      server,
      after.catch(() => before),
    )
    await after
  }

  /** Finds the server's authorisation server, registers with it, and returns the URL for the owner's browser. */
  async begin(server: string, { url = '', clientId, scope }: McpServerConfig, redirectUrl: string): Promise<string> {
    const { auth, extractWWWAuthenticateParams } = await sdk()
    const login: Login = { url, ...(clientId && { client: { client_id: clientId } }) }
    const state = randomBytes(16).toString('hex')
    let [verifier, page] = ['', '']
    const provider: OAuthClientProvider = {
      redirectUrl,
      clientMetadata: {
        client_name: 'Hutch',
        redirect_uris: [redirectUrl],
        grant_types: ['authorization_code', 'refresh_token'],
        response_types: ['code'],
        token_endpoint_auth_method: 'none',
      },
      state: () => state,
      discoveryState: () => login.discovery,
      saveDiscoveryState: (discovery) => void Object.assign(login, { discovery }),
      clientInformation: () => login.client,
      saveClientInformation: (client) => void Object.assign(login, { client }),
      tokens: () => undefined,
      saveTokens: (tokens) => void Object.assign(login, { tokens }),
      codeVerifier: () => verifier,
      saveCodeVerifier(value) {
        verifier = value
      },
      redirectToAuthorization({ href }) {
        page = href
      },
    }
    try {
      // The refusal of a request says where the server's metadata is, and which scope it wants.
      const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }
      const refusal = await this.#fetch(url, {
        method: 'POST',
        headers,
        body: '{"jsonrpc":"2.0","id":0,"method":"ping"}',
      })
      await refusal.body?.cancel()
      const challenge = extractWWWAuthenticateParams(refusal)
      await auth(provider, { ...challenge, serverUrl: url, scope: scope ?? challenge.scope, fetchFn: this.#fetch })
      if (!/^https?:/.test(page)) throw new Error('its page is not an http or https URL')
    } catch (error) {
      throw loginFailed(
        server,
        error,
        'If it takes a token instead, add it with --token. If it registers no clients, with --client-id.',
      )
    }
    this.#attempts.set(server, { login, provider, state })
    return page
  }

  /** `redirect` is the address that the browser was sent to. */
  async finish(server: string, redirect: string): Promise<StoredCredential> {
    const attempt = this.#attempts.get(server)
    const query = new URLSearchParams(redirect.trim().replace(/^[^?]*\?|#.*$/g, ''))
    if (!attempt || query.get('state') !== attempt.state) {
      const hint = 'Give the whole address that the browser ended at, or begin again.'
      throw new HutchError('invalid_argument', 'That address is not the answer to this login.', hint)
    }
    this.#attempts.delete(server)
    const { login, provider } = attempt
    try {
      const [authorizationCode, issuer] = [query.get('code'), query.get('iss')]
      const expected = login.discovery?.authorizationServerMetadata?.issuer
      if (!authorizationCode)
        throw new Error(query.get('error_description') ?? query.get('error') ?? 'no code came back')
      if (issuer && expected && issuer !== expected) throw new Error('another server answered than was asked')
      await (await sdk()).auth(provider, { serverUrl: login.url, authorizationCode, fetchFn: this.#fetch })
    } catch (error) {
      throw loginFailed(server, error, 'Try again.')
    }
    // The last one may be in a keystore that no longer answers.
    await this.forget(server)
    const stored = await this.credentials.store(credentialOf(server), JSON.stringify(login))
    this.#set(server, Promise.resolve(login))
    return stored
  }

  async forget(server: string): Promise<void> {
    await this.credentials.remove(credentialOf(server))
    this.#logins.delete(server)
  }

  #current(server: string): Promise<Login | undefined> {
    const name = credentialOf(server)
    if (!this.credentials.find(name)) return Promise.resolve(undefined)
    return this.#logins.get(server) ?? this.#set(server, this.credentials.read(name, {}).then(JSON.parse))
  }

  #set(server: string, login: Promise<Login | undefined>): Promise<Login | undefined> {
    this.#logins.set(server, login)
    login.catch(() => this.#logins.get(server) === login && this.#logins.delete(server))
    return login
  }

  async #refresh(server: string, login: Login): Promise<Login> {
    const { discovery, client, tokens } = login
    if (!discovery || !client || !tokens?.refresh_token) throw needsLogin(server)
    const { refreshAuthorization } = await sdk()
    const fresh = await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      resource: discovery.resourceMetadata?.resource,
      clientInformation: client,
      refreshToken: tokens.refresh_token,
      fetchFn: this.#fetch,
    }).catch((error) => {
      if (LOGIN_ENDERS.includes(error.errorCode)) return undefined
      const hint = `Try again later, or run "hutch mcp login ${server}".`
      throw new HutchError('mcp_error', 'its token could not be refreshed', hint)
    })
    const renewed = { ...login, tokens: fresh }
    // The old refresh token is spent. If the store fails, the new one at least serves until the daemon stops.
    await this.credentials.store(credentialOf(server), JSON.stringify(renewed)).catch(console.error)
    return renewed
  }
}

const loginFailed = (server: string, cause: unknown, hint: string): HutchError =>
  new HutchError('unauthorized', inline(`The login to ${server} failed: ${reasonOf(cause)}.`).slice(0, 1000), hint)
