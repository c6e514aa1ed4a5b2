# `vagrant up` gives a machine on which the default fabric is running. docs/machines.md lists the overrides.

require "fileutils"

Vagrant.require_version ">= 2.3"

refuse = lambda do |message|
  $stderr.puts message
  exit 2
end
setting = lambda do |name, default|
  value = ENV.fetch("MRCLAB_#{name}", "").strip
  value.empty? ? default : value
end
number = lambda do |name, default, range|
  value = Integer(setting.call(name, default.to_s), 10, exception: false)
  unless range.cover?(value)
    refuse.call "MRCLAB_#{name} is '#{ENV["MRCLAB_#{name}"]}'; give a whole number from #{range.min} to #{range.max}"
  end
  value
end
# The sum in a line that sha256sum wrote, or in the sum alone.
sha256_in = lambda do |text, origin|
  text.b[/(?<!\h)\h{64}(?!\h)/]&.downcase&.encode("UTF-8") or
    refuse.call "#{origin} must hold the box's SHA-256 sum, which has 64 hexadecimal digits"
end

cpus = number.call("CPUS", 4, 1..256)
memory_mib = number.call("MEMORY", 4096, 1024..1_048_576)
port = number.call("PORT", 8642, 1024..65_535)
topology = setting.call("TOPOLOGY", "default").tr("\\", "/")
box_name = setting.call("BOX", nil)
box_version = setting.call("BOX_VERSION", nil)
box_url = setting.call("BOX_URL", nil)
box_sha256 = setting.call("BOX_SHA256", nil)
box_sha256 = sha256_in.call(box_sha256 || "", "MRCLAB_BOX_SHA256") if box_url || box_sha256
refuse.call "MRCLAB_BOX_URL names one file, which has no versions; unset MRCLAB_BOX_VERSION" if box_url && box_version
refuse.call "MRCLAB_BOX_VERSION is a version of the box that MRCLAB_BOX names; set both" if box_version && !box_name
if box_name && box_sha256 && !box_url
  refuse.call "MRCLAB_BOX_SHA256 cannot check a box that is given by name alone; set MRCLAB_BOX_URL too"
end
checkout = File.expand_path(File.dirname(__FILE__))
boxes = File.expand_path(setting.call("BOXES", "boxes"), checkout)

# Where /vagrant is a copy, it gets the product's files and the chosen topology. provision/product.py explains the list.
product_list = File.join(checkout, ".dockerignore")
refuse.call "#{product_list} is missing; this Vagrantfile needs the whole checkout" unless File.file?(product_list)
copied = File.readlines(product_list, chomp: true, encoding: "UTF-8").grep(/^!/) { |line| line.delete_prefix("!") }
copied += ["topologies/#{topology}.yaml", topology].reject { |name| name.split("/").include?("..") }
copied_list = File.join(ENV.fetch("VAGRANT_DOTFILE_PATH", ".vagrant"), "copied-files")
FileUtils.mkdir_p(File.dirname(File.expand_path(copied_list, checkout)))
File.binwrite(
  File.expand_path(copied_list, checkout), copied.select { |name| File.file?(File.join(checkout, name)) }.join("\n")
)

architecture = RbConfig::CONFIG["host_cpu"].match?(/arm64|aarch64/) ? "aarch64" : "x86_64"
fedora_folder = "pub/fedora/linux/releases/44/Cloud/#{architecture}/images"
fedora_file, fedora_sha256 = {}, {}
fedora_file["libvirt"] = "Fedora-Cloud-Base-Vagrant-libvirt-44-1.7.#{architecture}.vagrant.libvirt.box"
fedora_sha256["libvirt"] = {
  "x86_64" => "4695d5ef2bfcc882649b98de0c545d04671d2064f6609e7e68e606718c8333dc",
  "aarch64" => "403b4b1de4bec1d730a08f035e5b79c3381ace8f22e59f1e29681e8a65844edf"
}[architecture]
if architecture == "x86_64"
  fedora_file["virtualbox"] = "Fedora-Cloud-Base-Vagrant-VirtualBox-44-1.7.x86_64.vagrant.virtualbox.box"
end

no_box = "mrclab-none" # Vagrant wants a name even to halt a machine. It looks up none that lacks a slash.
ways_that_work = <<~MESSAGE
  These ways work:
    Lima, on any Mac            docs/machines.md has the commands
    another provider            vagrant up --provider libvirt, or on x86-64 --provider virtualbox
    a box file of your own      set MRCLAB_BOX_URL and MRCLAB_BOX_SHA256; it needs Debian 12+, Ubuntu 24.04+ or Fedora 40+
    a box that you have added   set MRCLAB_BOX to its name in `vagrant box list`
    any such Linux machine      run `sudo sh provision/install.sh` in it
MESSAGE

# A provider's box, as its name, URL and sum. Vagrant keeps boxes by name, so a file's sum is part of its name.
choose_box = lambda do |provider|
  built = File.join(boxes, "mrclab-#{provider}.box")
  if box_url
    [box_name || "mrclab-#{box_sha256[0, 12]}", box_url, box_sha256]
  elsif box_name
    [box_name]
  elsif architecture == "x86_64" && File.file?(built)
    sum_file = "#{built}.sha256"
    refuse.call "#{sum_file} is missing; copy it along with the box" unless box_sha256 || File.file?(sum_file)
    sum = box_sha256 || sha256_in.call(File.binread(sum_file), sum_file)
    ["mrclab-#{sum[0, 12]}", built, sum]
  elsif fedora_file[provider]
    sum = box_sha256 || fedora_sha256[provider]
    # "download" redirects to a volunteer's mirror, which only a sum makes safe. "dl" is Fedora's own server.
    url = "https://#{sum ? "download" : "dl"}.fedoraproject.org/#{fedora_folder}/#{fedora_file[provider]}"
    ["fedora-44-1.7-#{sum ? sum[0, 12] : "direct"}", url, sum]
  else
    [no_box]
  end
end
use_box = lambda do |vm, provider|
  vm.box, url, sum = choose_box.call(provider)
  vm.box_version = box_version
  vm.box_url = url if url
  vm.box_download_checksum, vm.box_download_checksum_type = sum, "sha256" if sum
  vm.box_download_options = { "max-redirs" => "0" } if url && !sum
end

Vagrant.configure("2") do |config|
  config.vm.hostname = "mrclab"
  use_box.call(config.vm, "any other")
  config.vm.box_check_update = false unless box_name
  config.vm.network "forwarded_port", id: "page", guest: port, host: port, host_ip: "127.0.0.1"
  config.vm.synced_folder ".", "/vagrant", disabled: false,
    rsync__args: ["--archive", "--compress", "--copy-links", "--files-from=#{copied_list}"]

  # Vagrant runs every provider's block, whichever is in use, so none of those can refuse.
  config.trigger.before :up do |trigger|
    trigger.name = "a box for this provider"
    trigger.ruby do |_, machine|
      if machine.config.vm.box == no_box && !machine.id
        refuse.call "mrclab has no box for #{machine.provider_name} on #{architecture}. #{ways_that_work}"
      end
    end
  end

  config.vm.provider "virtualbox" do |virtualbox, override|
    virtualbox.cpus = cpus
    virtualbox.memory = memory_mib
    use_box.call(override.vm, "virtualbox")
  end

  config.vm.provider "libvirt" do |libvirt, override|
    libvirt.cpus = cpus
    libvirt.memory = memory_mib
    use_box.call(override.vm, "libvirt")
    # Its default is NFS, which needs a server on the host and hangs behind a firewall.
    override.vm.synced_folder ".", "/vagrant", type: "rsync"
    if architecture == "x86_64" && File.file?("/proc/cpuinfo") && !File.read("/proc/cpuinfo").match?(/\b(vmx|svm)\b/)
      # No KVM, so the processor is emulated. NumPy needs these features. As an Intel model, it would make Linux
      # isolate its page tables, which is very slow to emulate.
      libvirt.driver = "qemu"
      libvirt.cpu_mode = "custom"
      libvirt.cpu_model = "qemu64"
      %w[ssse3 sse4.1 sse4.2 popcnt rdrand].each { |name| libvirt.cpu_feature name: name, policy: "require" }
      override.vm.boot_timeout = override.vm.graceful_halt_timeout = 900
    end
  end

  config.vm.provider "vmware_desktop" do |vmware|
    vmware.vmx["numvcpus"] = cpus.to_s
    vmware.vmx["memsize"] = memory_mib.to_s
  end

  config.vm.provider "parallels" do |parallels|
    parallels.cpus = cpus
    parallels.memory = memory_mib
  end

  # A forwarded port arrives at the guest's network interface, not at its loopback.
  config.vm.provision "shell", inline: "sh /vagrant/provision/install.sh", env: {
    "MRCLAB_TOPOLOGY" => topology, "MRCLAB_PORT" => port.to_s, "MRCLAB_LISTEN" => "0.0.0.0"
  }

  config.vm.post_up_message = <<~MESSAGE
    The lab is running.
      vagrant ssh                          a shell, with the first commands to try
      vagrant ssh -c "sudo mrclab-page"    the address of the live page, with its token
  MESSAGE
end
