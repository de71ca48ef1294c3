// Every harness, and what each may be asked for.
import { type Api, apiFor, apiOf, type Target } from '../../broker/profiles.js'
import { HutchError } from '../../protocol/errors.js'
import { HARNESS_NAMES, type HarnessName } from '../../protocol/sandbox-names.js'
import type { HarnessInfo } from '../../protocol/turn-api.js'
import type { Config } from '../../store/config.js'
import { harnessRecipe } from '../../templates/harnesses.js'
import type { Recipe } from '../../templates/image-cache.js'
import { builtin } from './builtin/builtin.js'
import { claudeCode } from './cli/claude-code.js'
import { harnessOf } from './cli/cli-agent.js'
import { codex } from './cli/codex.js'
import { pi } from './cli/pi.js'
import type { Harness } from './harness.js'

export const HARNESSES: Record<HarnessName, Harness> = {
  builtin,
  'claude-code': harnessOf(claudeCode),
  codex: harnessOf(codex),
  pi: harnessOf(pi),
}

export const NO_SUBSCRIPTION =
  'is billed to your API key, which stays on the host. Subscription sign-in is not offered.'

const FORMATS: Record<Api, string> = {
  anthropic: "Anthropic's Messages",
  'openai-responses': "OpenAI's Responses",
  'openai-chat': 'Chat Completions',
}

export function describeHarnesses(config: Config, isInstalled: (recipe: Recipe) => boolean): HarnessInfo[] {
  return HARNESS_NAMES.map((name) => ({
    name,
    version: name === 'builtin' ? null : config.harnesses[name].version,
    installed: name === 'builtin' || isInstalled(harnessRecipe(name, config)),
    apis: [...HARNESSES[name].apis],
    capabilities: HARNESSES[name].capabilities,
  }))
}

export function requireAbility(name: HarnessName, capability: HarnessInfo['capabilities'][number]): void {
  const able = HARNESS_NAMES.filter((one) => HARNESSES[one].capabilities.includes(capability))
  if (able.includes(name)) return
  throw new HutchError(
    'unsupported',
    `The harness ${name} lacks the capability "${capability}".`,
    `These have it: ${able.join(', ')}.`,
  )
}

export function requireFit(name: HarnessName, model: string, config: Config): void {
  formatFor(name, model, apiOf(model, config))
}

/** The same, in a format that the harness speaks. */
export function targetFor(name: HarnessName, target: Target): Target {
  if (name !== 'builtin' && target.key?.value.startsWith('sk-ant-oat')) {
    throw new HutchError(
      'key_refused',
      `${target.key.variable} holds a subscription's token.`,
      `${name} ${NO_SUBSCRIPTION}`,
    )
  }
  return { ...target, api: formatFor(name, `${target.provider}/${target.modelId}`, target.api) }
}

function formatFor(name: HarnessName, model: string, api: Api): Api {
  const { apis } = HARNESSES[name]
  const format = apiFor(api, apis)
  if (format) return format
  const message = `The harness ${name} speaks only ${apis.map((one) => FORMATS[one]).join(' and ')}, and ${model} does not.`
  throw new HutchError('unsupported', message, 'Choose another model. The harnesses builtin and pi work with any.')
}
