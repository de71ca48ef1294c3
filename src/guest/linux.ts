// The system calls that Node lacks. Calling libc costs microseconds; a helper program costs 100 ms under emulation.
import { createRequire } from 'node:module'
import { getSystemErrorName, promisify } from 'node:util'
import type * as Koffi from 'koffi'

const koffi: typeof Koffi = createRequire('/')('/agent/koffi.node')
const libc = koffi.load('libc.so.6')

/** Binds a function that returns -1 and sets errno when it fails. */
function bind<Args extends unknown[]>(signature: string): (...args: Args) => number {
  const call = libc.func(signature)
  const syscall = /(\w+)\(/.exec(signature)?.[1]
  return (...args) => {
    const result: number = call(...args)
    if (result !== -1) return result
    const code = getSystemErrorName(-koffi.errno())
    throw Object.assign(new Error(`${syscall} failed with ${code}`), { code, syscall })
  }
}

export const MS_NOSUID = 2
export const MS_NOATIME = 1024
export const MS_MOVE = 8192

export const mount = bind<[source: string, target: string, type: string | null, flags: number, data: string | null]>(
  'int mount(const char *, const char *, const char *, unsigned long, const char *)',
)
export const pivotRoot = bind<[newRoot: string, putOld: string]>('int pivot_root(const char *, const char *)')

const ioctl = bind<[fd: number, request: number, argument: Buffer | null]>('int ioctl(int, unsigned long, void *)')
const pipe2 = bind<[fds: Buffer, flags: number]>('int pipe2(void *, int)')
const clockSettime = bind<[clock: number, time: BigInt64Array]>('int clock_settime(int, void *)')
const sethostname = bind<[name: string, length: number]>('int sethostname(const char *, size_t)')
const setfsuid = bind<[uid: number]>('int setfsuid(unsigned int)')
const setfsgid = bind<[gid: number]>('int setfsgid(unsigned int)')
const lgetxattr = libc.func('long lgetxattr(const char *, const char *, void *, size_t)')
const poll = promisify(libc.func('int poll(void *, unsigned long, int)').async) as (...args: unknown[]) => Promise<void>

/** Writes every dirty page to disk, off the main thread. */
export const sync = promisify(libc.func('void sync()').async) as () => Promise<void>

export function hasAttribute(path: string, name: string): boolean {
  return lgetxattr(path, name, null, 0) >= 0
}

export function setHostname(name: string): void {
  sethostname(name, Buffer.byteLength(name))
}

export function setClock(ms: number): void {
  const CLOCK_REALTIME = 0
  clockSettime(CLOCK_REALTIME, BigInt64Array.of(BigInt(Math.floor(ms / 1000)), BigInt(Math.floor(ms % 1000) * 1e6)))
}

/** Credits `seed` to the kernel and rekeys its generator now. Left alone, it keeps the snapshot's key for a minute. */
export function reseed(randomFd: number, seed: Buffer): void {
  const RNDADDENTROPY = 0x40085203
  const RNDRESEEDCRNG = 0x5207
  ioctl(randomFd, RNDADDENTROPY, Buffer.concat([Buffer.from(Int32Array.of(seed.length * 8, seed.length).buffer), seed]))
  ioctl(randomFd, RNDRESEEDCRNG, null)
}

/** A real pipe. Node's own are sockets, on which a command cannot open /dev/stdout. */
export function pipe(): { read: number; write: number } {
  const O_CLOEXEC = 0o2000000
  const fds = Buffer.alloc(8)
  pipe2(fds, O_CLOEXEC)
  return { read: fds.readInt32LE(0), write: fds.readInt32LE(4) }
}

export function bytesInPipe(fd: number): number {
  const FIONREAD = 0x541b
  const count = Buffer.alloc(4)
  ioctl(fd, FIONREAD, count)
  return count.readInt32LE()
}

/** Sets whose permissions the file operations of this thread, and no other, are checked against. */
export function setFileIdentity(uid: number, gid: number): void {
  setfsgid(gid)
  setfsuid(uid)
}

export function waitUntil(fd: number, state: 'readable' | 'writable'): Promise<void> {
  const pollfd = Buffer.alloc(8)
  pollfd.writeInt32LE(fd)
  pollfd.writeInt16LE(state === 'readable' ? 1 : 4, 4)
  return poll(pollfd, 1, -1)
}
