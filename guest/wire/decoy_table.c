#include "guest/wire/decoy_table.h"

#include <sys/random.h>

#define FIREFOX ".mozilla/firefox/k3x9w2fd.default-release/"
#define CHROME ".config/google-chrome/Default/"
#define PEM(label)                                                                                 \
    "-----BEGIN " label "-----\n%################%################\n-----END " label "-----\n"

/* There is no .netrc, which pip and curl read as a matter of course. */
const VsDecoy vs_decoys[VS_DECOY_COUNT] = {
    {".aws/credentials", VS_DECOY_CREDENTIAL,
     "[default]\naws_access_key_id = AKIA%\naws_secret_access_key = ############%############\n"},
    {".ssh/id_ed25519", VS_DECOY_PRIVATE_KEY, PEM("OPENSSH PRIVATE KEY")},
    {".ssh/id_rsa", VS_DECOY_PRIVATE_KEY, PEM("RSA PRIVATE KEY")},
    {".kube/config", VS_DECOY_CREDENTIAL,
     "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: "
     "################%\n"},
    {".docker/config.json", VS_DECOY_CREDENTIAL,
     "{\"auths\": {\"registry.example.com\": {\"auth\": \"########%\"}}}\n"},
    {".git-credentials", VS_DECOY_CREDENTIAL,
     "https://builder:################%@git.example.com\n"},
    {".npmrc", VS_DECOY_CREDENTIAL,
     "//registry.example.com/:_authToken=npm_##########%##########\n"},
    {FIREFOX "logins.json", VS_DECOY_BROWSER,
     "{\"logins\": [{\"hostname\": \"https://mail.example.com\", \"encryptedUsername\": "
     "\"########%\", \"encryptedPassword\": \"########%\"}]}\n"},
    {FIREFOX "key4.db", VS_DECOY_BROWSER, "################%################"},
    {CHROME "Login Data", VS_DECOY_BROWSER, "https://mail.example.com/ builder v10########%"},
    {CHROME "Cookies", VS_DECOY_BROWSER, ".example.com session v10########%"},
    {".bitcoin/wallet.dat", VS_DECOY_WALLET, "################%################"},
    {".electrum/wallets/default_wallet", VS_DECOY_WALLET,
     "{\"keystore\": {\"type\": \"bip32\", \"xprv\": \"xprv################%\"}}\n"},
    {".ethereum/keystore/UTC--2024-03-01T09-30-00.000000000Z--wallet", VS_DECOY_WALLET,
     "{\"version\": 3, \"crypto\": {\"ciphertext\": \"################%\"}}\n"},
    {".config/solana/id.json", VS_DECOY_WALLET, "\"################%\"\n"},
};

bool vs_decoy_draw(char *characters, unsigned size)
{
    if (getrandom(characters, size, 0) != (ssize_t)size)
        return false;
    for (unsigned i = 0; i < size; i++)
        characters[i] =
            VS_DECOY_ALPHABET[(unsigned char)characters[i] % (sizeof VS_DECOY_ALPHABET - 1)];
    return true;
}
