// Stands in for an identity provider, and prints what the guide's exchange makes of a good login and of bad ones.
import { once } from 'node:events'
import { createServer } from 'node:http'
import process from 'node:process'
import { SignJWT, exportJWK, generateKeyPair } from 'jose'

const { publicKey, privateKey } = await generateKeyPair('ES256')
const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] })
const server = createServer((_request, response) => response.end(keys)).listen(0, '127.0.0.1')
await once(server, 'listening')

const issuer = `http://127.0.0.1:${server.address().port}`
Object.assign(process.env, { IDP_ISSUER: issuer, IDP_AUDIENCE: 'shop', IDP_JWKS_URL: `${issuer}/keys` })
const { exchange } = await import('./exchange.mjs')

const login = (claims, key = privateKey) =>
  new SignJWT({ iss: issuer, aud: 'shop', sub: 'idp|asha', name: 'Asha', ...claims })
    .setProtectedHeader({ alg: 'ES256' })
    .setExpirationTime('1m')
    .sign(key)
const stranger = await generateKeyPair('ES256')
const logins = await Promise.all([login({}), login({ aud: 'another-app' }), login({}, stranger.privateKey)])
const tokens = await Promise.all(logins.map((idToken) => exchange(idToken, () => ({ 'doc:1': 'viewer' })).catch(() => null)))

process.stdout.write(JSON.stringify(tokens))
server.close()
