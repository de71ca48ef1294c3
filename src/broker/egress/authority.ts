import { randomBytes, webcrypto } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { isIP } from 'node:net'
import { createSecureContext, type SecureContext } from 'node:tls'
import type * as X509 from '@peculiar/x509'
import { writePrivate } from '../../store/flush.js'

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
const DAY_MS = 24 * 60 * 60_000
const MAX_CONTEXTS = 256

interface Issuer {
  x509: typeof X509
  certificate: X509.X509Certificate
  key: webcrypto.CryptoKey
}

/** The authority that guests trust for the hosts of their secrets. Its key never leaves the home. */
export class Authority {
  readonly #contexts = new Map<string, { context: Promise<SecureContext>; issuedAt: number }>()
  #issuer: Promise<Issuer> | undefined

  /** It is kept in a file, since a paused guest's processes go on trusting it after a restart. */
  constructor(private readonly path: string) {}

  async certificate(): Promise<string> {
    return (await this.#load()).certificate.toString('pem')
  }

  /** What it takes to answer a guest as `host`. */
  contextFor(host: string): Promise<SecureContext> {
    const known = this.#contexts.get(host)
    if (known && Date.now() - known.issuedAt < DAY_MS) return known.context
    if (this.#contexts.size >= MAX_CONTEXTS) this.#contexts.clear()
    const context = this.#load().then((issuer) => issue(issuer, host))
    this.#contexts.set(host, { context, issuedAt: Date.now() })
    return context
  }

  #load(): Promise<Issuer> {
    this.#issuer ??= load(this.path).catch((error) => {
      this.#issuer = undefined
      throw error
    })
    return this.#issuer
  }
}

async function load(path: string): Promise<Issuer> {
  await import('reflect-metadata')
  const x509 = await import('@peculiar/x509')
  if (!existsSync(path)) writePrivate(path, await found(x509))
  const [certificate, key] = x509.PemConverter.decode(readFileSync(path, 'utf8')) as [ArrayBuffer, ArrayBuffer]
  return {
    x509,
    certificate: new x509.X509Certificate(certificate),
    key: await webcrypto.subtle.importKey('pkcs8', key, ALGORITHM, false, ['sign']),
  }
}

// Strict verifiers, such as Python's since 3.13, need every one of the extensions below.

async function found(x509: typeof X509): Promise<string> {
  const keys = await newKeys()
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...validFor(20 * 365),
    name: `CN=Hutch ${randomBytes(4).toString('hex')}`,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  })
  return `${certificate.toString('pem')}\n${await pemOf(x509, keys.privateKey)}\n`
}

async function issue({ x509, certificate, key }: Issuer, host: string): Promise<SecureContext> {
  const keys = await newKeys()
  const leaf = await x509.X509CertificateGenerator.create({
    ...validFor(30),
    subject: 'O=Hutch',
    issuer: certificate.subjectName,
    publicKey: keys.publicKey,
    signingKey: key,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(certificate.publicKey),
    ],
  })
  return createSecureContext({ cert: leaf.toString('pem'), key: await pemOf(x509, keys.privateKey) })
}

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify'])

const pemOf = async ({ PemConverter }: typeof X509, key: webcrypto.CryptoKey): Promise<string> =>
  PemConverter.encode(await webcrypto.subtle.exportKey('pkcs8', key), 'PRIVATE KEY')

const validFor = (days: number) => ({
  signingAlgorithm: ALGORITHM,
  serialNumber: `01${randomBytes(15).toString('hex')}`,
  notBefore: new Date(Date.now() - DAY_MS),
  notAfter: new Date(Date.now() + days * DAY_MS),
})
