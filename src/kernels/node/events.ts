import { Buffer } from 'node:buffer'
import { inspect, isDeepStrictEqual, types } from 'node:util'
import { writeAll } from './output.js'

const EVENTS_FD = 3
/** A frame of the kernel or of Node. `inspect` opens an error's properties on the line of its last frame. */
const OWN_FRAME = /\n +at (?:.*[ (])?(?:node:|\S*\/node-kernel\.cjs:).*?(?=(?: \{|,)?$)/gm

export type KernelEvent =
  | { type: 'ready' }
  | { type: 'result'; main: true; data: Record<string, string> }
  | { type: 'error'; name: string; value: string; traceback: string }
  | { type: 'done'; id: number }

export const INTERRUPTED: KernelEvent = {
  type: 'error',
  name: 'Interrupted',
  value: 'The cell was interrupted.',
  traceback: 'Interrupted: The cell was interrupted.',
}

export function send(event: KernelEvent): void {
  writeAll(EVENTS_FD, Buffer.from(`${JSON.stringify(event)}\n`))
}

export function resultOf(value: unknown): KernelEvent | undefined {
  if (value === undefined) return undefined
  const json = losslessJson(value)
  return {
    type: 'result',
    main: true,
    data: { 'text/plain': inspect(value), ...(json && { 'application/json': json }) },
  }
}

export function errorOf(thrown: unknown): KernelEvent {
  const traceback = tracebackOf(thrown)
  if (!(thrown instanceof Error || types.isNativeError(thrown))) {
    return { type: 'error', name: 'Error', value: typeof thrown === 'string' ? thrown : traceback, traceback }
  }
  // The signal reaches the cell's child processes too, and their failure may come first.
  if ('signal' in thrown && thrown.signal === 'SIGINT') return INTERRUPTED
  return { type: 'error', name: `${thrown.name}`, value: `${thrown.message}`, traceback }
}

export function tracebackOf(thrown: unknown): string {
  try {
    return inspect(thrown).replace(OWN_FRAME, '')
  } catch {
    return 'A value that cannot be inspected'
  }
}

function losslessJson(value: unknown): string | undefined {
  if (ArrayBuffer.isView(value)) return undefined
  try {
    const json = JSON.stringify(value)
    return isDeepStrictEqual(JSON.parse(json), value) ? json : undefined
  } catch {
    return undefined
  }
}
