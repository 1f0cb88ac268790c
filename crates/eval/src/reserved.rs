//! The kinds whose names no state may have, and before which every binding yields.
//!
//! The list never grows. States that were written before a kind existed may use its name, and must keep their meaning.

const KINDS: &str = "annotation archive block ca cert csr csr_approval dir download exec file firewall git group helm \
                     image kernel_module keypair kubeconfig label line link object package query read repository \
                     service setting sysctl taint tree trust user wait";

pub fn is_reserved(kind: &str) -> bool {
    KINDS.split(' ').any(|reserved| reserved == kind)
}
