// Which credentials unattended work needs, and which of them a service would not get.
import type { ModelsInfo } from '../../protocol/api.js'
import type { GhostInfo } from '../../protocol/ghosts/ghost-api.js'
import { fits } from '../../protocol/patterns.js'
import { parseReference } from '../../protocol/references.js'
import type { CredentialInfo } from '../../protocol/settings-api.js'

export const BOT_TOKEN = 'telegram-bot-token'

export interface Problem {
  /** Such as "ada's model key". */
  what: string
  why: string
  /** What mends it. */
  hint: string
}

export interface Survey {
  ghosts: Pick<GhostInfo, 'name' | 'model' | 'settings'>[]
  models: ModelsInfo
  /** As a check with none of a client's variables has found them. */
  credentials: CredentialInfo[]
  bot: boolean
  /** Whether the service runs only while the keystore is open. */
  needsLogin: boolean
}

type Flaw = Omit<Problem, 'what'>

const store = (name: string): string => `hutch creds set ${name} --store file`

/** The references in the ghosts' own settings. A check of config.yaml does not come across them. */
export const referencesOf = (ghosts: Survey['ghosts']): string[] =>
  ghosts
    .flatMap(({ settings }) => [
      settings.remote?.token,
      ...Object.values(settings.secrets ?? {}).map((one) => one.credential),
    ])
    .flatMap((reference) => (reference && parseReference(reference) ? reference : []))

/** By its reference, or for a stored one by its bare name. */
export const findCredential = (credentials: CredentialInfo[], name: string): CredentialInfo | undefined =>
  credentials.find(({ reference }) => [name, `keystore:${name}`, `file:${name}`].includes(reference))

export function problemsOf(survey: Survey): Problem[] {
  const problems: Problem[] = []
  const add = (what: string, flaw: Flaw | undefined): void => void (flaw && problems.push({ what, ...flaw }))

  for (const { name, model, settings } of survey.ghosts) {
    add(`${name}'s model key`, flawOfModel(model, survey))
    for (const [variable, { credential, hosts }] of Object.entries(settings.secrets ?? {})) {
      const repoint = `hutch ghost set ${name} --secret '${variable}=${hosts.join(',')}'`
      add(
        `${name}'s secret ${variable}`,
        flawOf(credential, survey, credential === variable ? undefined : [variable, repoint]),
      )
    }
    const token = settings.remote?.token
    if (token) {
      const stored = parseReference(token)?.name.match(/^[\w.-]+$/)?.[0] ?? `${name}-remote`
      add(`${name}'s remote token`, flawOf(token, survey, [stored, `hutch ghost set ${name} --remote-token ${stored}`]))
    }
  }

  const patterns = survey.ghosts.flatMap(({ settings }) => settings.mcp ?? []).map((one) => one.split('__')[0] ?? '')
  for (const { reference, usedBy } of survey.credentials) {
    for (const use of [reference, ...usedBy]) {
      const [, withToken, server = withToken] = /^mcp\.servers\.(.+)\.token$|^\w+:mcp\.(.+)\.oauth$/.exec(use) ?? []
      if (server && patterns.some((pattern) => fits(pattern, server)))
        add(`The token of the MCP server ${server}`, flawOf(reference, survey))
    }
  }
  const search = survey.credentials.find(({ usedBy }) => usedBy.includes('web.search.apiKey'))
  if (search && survey.ghosts.some(({ settings }) => settings.packs?.includes('web')))
    add('The key for web searches', flawOf(search.reference, survey))
  if (survey.bot) add("The bot's token", flawOf(BOT_TOKEN, survey))
  return problems
}

function flawOfModel(own: string | null, survey: Survey): Flaw | undefined {
  const { providers, model: usual } = survey.models
  const name = (own ?? usual)?.split('/')[0]?.toLowerCase()
  const provider = providers.find((one) =>
    name ? one.name.toLowerCase() === name : one.credential && one.defaultModel,
  )
  if (!provider)
    return { why: name ? `There is no provider "${name}".` : 'None is stored.', hint: 'Run "hutch init --store file".' }
  if (provider.credential) return flawOf(provider.credential, survey)
  const [variable] = provider.keyVariables
  return variable ? { why: fromVariable(variable), hint: `Run "${store(provider.name)}".` } : undefined
}

/** `move` is for a reference that "hutch creds migrate" does not rewrite: a name to store it as, and how to point there. */
function flawOf(reference: string, survey: Survey, move?: [name: string, command: string]): Flaw | undefined {
  const found = findCredential(survey.credentials, reference)
  const { source, name = reference } = parseReference(found?.reference ?? reference) ?? {}
  const then = move ? `, then "${move[1]}".` : '.'
  const isKept = !source || source === 'keystore' || source === 'file'

  if (source === 'env') {
    const hint = `Run "${move ? store(move[0]) : 'hutch creds migrate --from env --to file'}"${then}`
    return { why: fromVariable(name), hint }
  }
  if (isKept && !found?.storedAt && found?.problem !== null) {
    const isMoved = move && findCredential(survey.credentials, move[0])?.storedAt
    const hint = isMoved ? `Run "${move[1]}".` : `Run "${store(move?.[0] ?? name)}"${then}`
    return { why: `${reference} is not stored.`, hint }
  }
  if (source === 'keystore' && !survey.needsLogin) {
    const why = `${found?.reference} is in the login keystore, which is locked after a logout or a reboot.`
    return { why, hint: `Run "hutch creds migrate --to file"${reference === name ? '.' : then}` }
  }
  // A Vault or Azure is opened by a credential of its own.
  const opener = survey.credentials.find(({ usedBy }) => usedBy.some((use) => use.startsWith(`credentials.${source}.`)))
  const inner = opener && flawOf(opener.reference, survey)
  if (inner || !found?.problem) return inner
  const hint = isKept
    ? `Run "${store(name)}".`
    : `A service has only the login under credentials.${source} in config.yaml.`
  return { why: found.problem, hint }
}

const fromVariable = (name: string): string => `It comes from $${name}, which a service does not have.`
