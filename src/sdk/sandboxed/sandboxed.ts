import { HutchError } from '../../protocol/errors.js'
import { type CreateOptions, Sandbox } from '../sandbox/sandbox.js'
import { type CallOptions, callIn } from './call.js'
import { packArguments } from './clone.js'
import { checkPackages, INSTALL_MS, installPackages } from './packages.js'
import { expressionOf } from './program.js'

const DEFAULT_TIMEOUT_MS = 5 * 60_000

/** How long a sandbox outlives the timeout of its last call, should nobody be left to kill it. */
const SPARE_MS = 60_000

export interface SandboxedOptions extends Omit<CreateOptions, 'signal'>, Pick<CallOptions, 'onStdout' | 'onStderr'> {
  /** How long one call may take. Default: 5 minutes. */
  timeoutMs?: number
  /** Runs in this one, and leaves it running. By default each call has a new sandbox. */
  sandbox?: Sandbox
  /** Keeps one sandbox, with its files, between calls: until `close`, or until no call has come for `timeoutMs` and a minute. */
  keepAlive?: boolean
  /** npm packages to install before the first call in each sandbox, for the function to `require` or `import()`. */
  packages?: string[]
}

export interface Sandboxed<Args extends unknown[], Result> extends AsyncDisposable {
  (...args: Args): Promise<Awaited<Result>>
  /** Kills the sandbox that `keepAlive` kept. */
  close(): Promise<void>
}

/** A decorated method must be async, since its result comes from elsewhere. */
type Method = (...args: never[]) => Promise<unknown>

interface Decorator {
  <M extends Method>(method: M, context: ClassMethodDecoratorContext): M
  /** For `experimentalDecorators`. */
  <M extends Method>(
    target: object,
    key: string | symbol,
    descriptor: TypedPropertyDescriptor<M>,
  ): TypedPropertyDescriptor<M>
}

/**
 * Gives a function that runs `fn` in a sandbox. Only its text and its arguments are sent, so it cannot use outer
 * variables. Arguments and results are structured clones. Also a method decorator: `@sandboxed(options)`.
 */
export function sandboxed<M extends Method>(method: M, context: ClassMethodDecoratorContext): M
export function sandboxed<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
  options?: SandboxedOptions,
): Sandboxed<Args, Result>
export function sandboxed(options?: SandboxedOptions): Decorator
export function sandboxed(first?: unknown, second?: object): unknown {
  if (typeof first === 'function') return wrap(first, second && 'kind' in second ? {} : (second ?? {}))
  const options: SandboxedOptions = first ?? {}
  return (method: unknown, _: unknown, descriptor?: PropertyDescriptor) =>
    descriptor ? { ...descriptor, value: wrap(descriptor.value, options) } : wrap(method, options)
}

function wrap(fn: unknown, options: SandboxedOptions): Sandboxed<unknown[], unknown> {
  const { sandbox: given, keepAlive, packages = [], ...rest } = options
  const { envs, timeoutMs = DEFAULT_TIMEOUT_MS, onStdout, onStderr, ...creation } = rest
  checkPackages(packages)
  const expression = expressionOf(fn)
  const lifetimeMs = (timeoutMs || 24 * 60 * 60_000) + SPARE_MS + (packages.length > 0 ? INSTALL_MS : 0)
  const create = (): Promise<Sandbox> => Sandbox.create({ ...creation, timeoutMs: lifetimeMs })
  let kept: Promise<Sandbox | undefined> = Promise.resolve(undefined)

  /** The kept sandbox with a new lifetime, or another if it has gone. */
  function keep(): Promise<Sandbox> {
    const next = kept.then(async (sandbox) => {
      const renewed = await sandbox?.setTimeout(lifetimeMs).then(
        () => sandbox,
        (error) => (HutchError.from(error).code === 'not_found' ? undefined : Promise.reject(error)),
      )
      return renewed ?? create()
    })
    kept = next.catch(() => undefined)
    return next
  }

  async function call(...args: unknown[]): Promise<unknown> {
    const packed = packArguments(args)
    await using own = given || keepAlive ? undefined : await create()
    const sandbox = given ?? own ?? (await keep())
    await installPackages(sandbox, packages)
    return await callIn(sandbox, expression, packed, { timeoutMs, envs, onStdout, onStderr })
  }

  async function close(): Promise<void> {
    const closing = kept
    kept = Promise.resolve(undefined)
    await (await closing)?.kill()
  }

  return Object.assign(call, { close, [Symbol.asyncDispose]: close })
}
