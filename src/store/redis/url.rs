//! Reads `PRESENCE_REDIS_URL`. No error repeats a part of it that could belong to a password.

use super::endpoint::Credentials;
use anyhow::{Context, Result, anyhow, bail, ensure};
use fred::prelude::Server;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

const SCHEMES: [&str; 6] = ["redis", "rediss", "redis-sentinel", "rediss-sentinel", "redis-cluster", "rediss-cluster"];

const ENCODE_PASSWORD: &str =
    "percent-encode the password: write / as %2F, # as %23, ? as %3F, @ as %40, & as %26, + as %2B and % as %25";

pub struct RedisUrl {
    pub deployment: Deployment,
    pub tls: bool,
    /// The URL's host, and then each `node`.
    pub seeds: Vec<Server>,
    pub credentials: Credentials,
    pub database: u8,
}

pub enum Deployment {
    Standalone,
    Cluster,
    /// The credentials are Sentinel's own.
    Sentinel {
        service: String,
        credentials: Credentials,
    },
}

impl RedisUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| SCHEMES.contains(scheme)) else {
            bail!("must start with one of {}, and then `://`", SCHEMES.join(", "));
        };
        // A bare `/`, `?` or `#` in a password ends the host early, and the rest is then read as something else.
        ensure!(!rest.contains('#'), "holds a `#`; {ENCODE_PASSWORD}");
        let password_is_cut = rest.split_once(['/', '?']).is_some_and(|(_, after_host)| after_host.contains('@'));
        let hosts = rest.rsplit('@').next().and_then(|rest| rest.split(['/', '?']).next()).unwrap_or_default();
        ensure!(!hosts.contains(','), "names several hosts; give one, and each other as `?node=HOST:PORT`");
        let parsed = Url::parse(text).context("is not a valid URL").and_then(|url| Self::read(&url));
        parsed.map_err(|error| if password_is_cut { anyhow!("cannot be read; {ENCODE_PASSWORD}") } else { error })
    }

    fn read(url: &Url) -> Result<Self> {
        let credentials =
            Credentials { username: decode(url.username())?, password: decode(url.password().unwrap_or(""))? };
        // With no password nothing would be sent, and the gateway would act as Redis's default user.
        ensure!(
            credentials.username.as_ref().is_none_or(|user| user == "default") || credentials.password.is_some(),
            "has a user but no password; write `user:password@`, or `:password@` for the default user"
        );
        let (protocol, kind) = url.scheme().split_once('-').unwrap_or((url.scheme(), ""));
        let (deployment, default_port) = match kind {
            "sentinel" => (sentinel(url)?, 26379),
            "cluster" => (Deployment::Cluster, 6379),
            _ => (Deployment::Standalone, 6379),
        };
        check_parameters(url, &deployment)?;

        let mut seeds = vec![server(url, default_port).context("names no host")?];
        for (_, node) in url.query_pairs().filter(|(name, _)| name == "node") {
            let node = Url::parse(&format!("redis://{node}")).ok().filter(is_only_an_address);
            seeds.push(node.and_then(|node| server(&node, default_port)).context("a `node` is not HOST:PORT")?);
        }

        let database = match url.path().trim_start_matches('/') {
            "" => 0,
            number => number.parse().ok().context("the path must be a database number from 0 to 255")?,
        };
        ensure!(database == 0 || kind != "cluster", "a cluster has only database 0; remove the path");

        Ok(Self { deployment, tls: protocol == "rediss", seeds, credentials, database })
    }
}

fn sentinel(url: &Url) -> Result<Deployment> {
    let parameter = |wanted| url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned());
    let service = parameter("sentinelServiceName")
        .context("needs `?sentinelServiceName=NAME`, with the name that follows `sentinel monitor` in sentinel.conf")?;
    let credentials = Credentials { username: parameter("sentinelUsername"), password: parameter("sentinelPassword") };
    Ok(Deployment::Sentinel { service, credentials })
}

fn check_parameters(url: &Url, deployment: &Deployment) -> Result<()> {
    let known: &[&str] = match deployment {
        Deployment::Standalone => &[],
        Deployment::Cluster => &["node"],
        Deployment::Sentinel { .. } => &["node", "sentinelServiceName", "sentinelUsername", "sentinelPassword"],
    };
    let takes =
        format!("{}:// takes {}", url.scheme(), if known.is_empty() { "none".into() } else { known.join(", ") });
    let mut seen = Vec::new();
    for (name, _) in url.query_pairs() {
        if !known.contains(&&*name) {
            // What follows the password may be the rest of it.
            ensure!(
                !seen.contains(&"sentinelPassword".into()),
                "a parameter after `sentinelPassword` is not known ({takes}); remove it, or {ENCODE_PASSWORD}"
            );
            bail!("the parameter `{name}` is not known ({takes})");
        }
        ensure!(name == "node" || !seen.contains(&name), "the parameter `{name}` is given twice");
        seen.push(name);
    }
    Ok(())
}

fn is_only_an_address(url: &Url) -> bool {
    !url.authority().contains('@') && url.path().is_empty() && url.query().is_none()
}

fn server(url: &Url, default_port: u16) -> Option<Server> {
    let host = match url.host()? {
        // A certificate names the address without its brackets.
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Some(Server::new(host, url.port().unwrap_or(default_port)))
}

fn decode(text: &str) -> Result<Option<String>> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| anyhow!("holds a bare `%`; {ENCODE_PASSWORD}"))?;
    Ok((!decoded.is_empty()).then(|| decoded.into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str) -> String {
        format!("{:#}", RedisUrl::parse(url).err().expect(url))
    }

    #[test]
    fn every_part_is_read() {
        let url =
            "rediss-sentinel://me:p%2F@ss@[::1]/2?sentinelServiceName=main&node=b:1&node=[::2]&sentinelPassword=s@t";
        let url = RedisUrl::parse(url).unwrap();
        assert_eq!(url.seeds, [Server::new("::1", 26379), Server::new("b", 1), Server::new("::2", 26379)]);
        assert_eq!((url.tls, url.database), (true, 2));
        assert_eq!(url.credentials.username.as_deref(), Some("me"));
        assert_eq!(url.credentials.password.as_deref(), Some("p/@ss"));
        let Deployment::Sentinel { service, credentials } = url.deployment else { panic!("not Sentinel") };
        assert_eq!((&*service, credentials.password.as_deref()), ("main", Some("s@t")));
    }

    #[test]
    fn no_refusal_repeats_a_piece_of_a_password() {
        for mark in ["/", "#", "?", "%ff", "/1?", "@a/", "@a?", "?node="] {
            for start in ["hush", "123", ""] {
                for scheme in ["redis", "redis-cluster", "redis-sentinel"] {
                    let refusal = refusal(&format!("{scheme}://me:{start}{mark}hush@host:1"));
                    assert!(refusal.contains("percent-encode") && !refusal.contains("hush"), "{refusal}");
                }
            }
        }
        let refusal = refusal("redis-sentinel://host?sentinelServiceName=main&sentinelPassword=hush&hush=1");
        assert!(refusal.contains("percent-encode") && !refusal.contains("hush"), "{refusal}");
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        for (url, named) in [
            ("redis://host?node=other:1", "`node`"),
            ("redis-cluster://host?sentinelServiceName=main", "`sentinelServiceName`"),
            ("redis-cluster://host/1", "database 0"),
            ("redis-sentinel://host?sentinelServiceName=a&sentinelServiceName=b", "twice"),
            ("redis://host/first", "database number"),
            ("redis://", "no host"),
            ("redis://app@host", "no password"),
            ("redis-cluster://a:1,b:2", "node=HOST:PORT"),
        ] {
            assert!(refusal(url).contains(named), "{url}: {}", refusal(url));
        }
    }
}
