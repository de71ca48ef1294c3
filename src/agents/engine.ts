// What a caller calls a model: `provider/model`, with `harness:` before it for any but the usual one.
import type { Broker } from '../broker/broker.js'
import type { Target } from '../broker/profiles.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import { HARNESS_NAMES, type HarnessName } from '../protocol/sandbox-names.js'
import type { Tenant } from '../sandboxes/factory.js'
import { requireFit, targetFor } from '../sessions/harnesses/harnesses.js'
import { targetOf } from '../sessions/outside.js'
import type { Config } from '../store/config.js'

export interface Engine {
  harness: HarnessName
  model: string
}

/** `settled` is the harness of a session that exists, which cannot change. */
export function engineOf(name: string, config: Config, settled?: HarnessName): Engine {
  const [, named = settled ?? config.session.harness, model = ''] =
    /^(?:([^/:]*):(?=.*\/))?(.*)$/s.exec(name.trim()) ?? []
  const harness = HARNESS_NAMES.find((one) => one === named.toLowerCase())
  if (!harness)
    throw new HutchError(
      'invalid_argument',
      `There is no harness "${inline(named)}".`,
      `Use ${HARNESS_NAMES.join(', ')}.`,
    )
  if (settled && harness !== settled)
    throw new HutchError('invalid_argument', `This conversation runs on ${settled}.`, `Begin another for ${harness}.`)
  requireFit(harness, model, config)
  return { harness, model }
}

/** An OpenAI client has no way to send provider keys, so only those that the owner has stored count. */
export async function storedTarget(broker: Broker, { harness, model }: Engine, tenant: Tenant): Promise<Target> {
  const target = await targetOf(broker, { model, variables: {} }, tenant).catch((thrown) => {
    const { code, message } = HutchError.from(thrown)
    if (code !== 'key_missing') throw thrown
    const hint = `This API uses stored keys only. Run "hutch creds set ${model.split('/')[0]}" on the daemon's host.`
    throw new HutchError(code, message, hint)
  })
  return targetFor(harness, target)
}
